//! Runs the modules in `dist/` on wasmtime, in a proxy-wasm host that takes on another proxy's
//! quirks. Where the real host would trap, abort or crash, this one fails the test.

mod host;
mod imports;
mod maps;
mod modules;
mod properties;
mod proxy;
mod world;

pub use host::Host;
pub use proxy::{Call, Proxy};
pub use world::Message;
