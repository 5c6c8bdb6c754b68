//! A shared queue of one plugin instance's own, through which other workers wake it.

use std::cell::Cell;

use seawall_core::host::{HostError, HostResult};

use crate::abi;

thread_local! {
    /// The host never deletes a queue, so each reload reuses the names of instances that have gone.
    static SPARE_NAMES: Cell<Vec<String>> = const { Cell::new(Vec::new()) };
}

pub struct Mailbox {
    name: String,
    pub queue: u32,
}

impl Mailbox {
    /// The host delivers a queue's messages to the root context that last registered it.
    pub fn open() -> HostResult<Self> {
        let name = match with_spare_names(Vec::pop) {
            Some(name) => name,
            None => format!("seawall.{:x}", getrandom::u64().map_err(|_| HostError::Unsupported)?),
        };
        Ok(Self { queue: abi::register_queue(&name)?, name })
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        with_spare_names(|names| names.push(std::mem::take(&mut self.name)));
    }
}

fn with_spare_names<T>(work: impl FnOnce(&mut Vec<String>) -> T) -> T {
    let mut names = SPARE_NAMES.take();
    let result = work(&mut names);
    SPARE_NAMES.set(names);
    result
}
