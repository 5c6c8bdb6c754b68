//! The configuration language: bytes become a [`Node`] tree, and the tree becomes typed
//! configuration through serde, with errors that give the path, the value and the mend.

mod error;
mod node;
mod reader;
#[cfg(feature = "schema")]
mod schema;
mod settings;
#[cfg(test)]
mod tests;
mod units;

pub use error::{ConfigError, Step, closest, ensure};
pub use node::Node;
pub use reader::read;
pub use settings::{SECTIONS, Settings};
pub use units::{Percent, Size};
