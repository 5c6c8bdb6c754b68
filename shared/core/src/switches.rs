//! Live switches: overrides of rules' fields, kept in etcd.
//!
//! A switch edits the document, and the edited document loads like any other. So a switch can do
//! nothing that a configuration could not, and no filter knows about them.

mod patch;
mod record;
mod watcher;

pub(crate) use patch::check_plans;
pub use patch::{Plans, Switched, apply};
pub use record::{FOLDER, MOST_SWITCHES, Record, Switch, Target};
pub use watcher::LONGEST_NAME;
pub(crate) use watcher::Watcher;
