//! Tests of the built command. Those that need Envoy or etcd are in `tests/e2e/tests/command/`.

mod explain;
mod forms;
mod lints;
mod reference;
mod render;
mod support;
