//! One line of the benchmark.

use std::rc::Rc;

use seawall_harness::Config;

use crate::workload::{self, Workload};

#[derive(Clone)]
pub struct Row {
    pub name: String,
    /// The benchmark adds the upstream, and sets one worker and no access log.
    pub config: Rc<dyn Fn() -> Config>,
    pub workloads: Vec<Workload>,
    pub status: u16,
    pub least_warm_up: u64,
}

impl Row {
    /// A row that runs under the minimal and the browser workloads, and answers 200.
    pub fn new(name: impl Into<String>, config: impl Fn() -> Config + 'static) -> Self {
        Self {
            name: name.into(),
            config: Rc::new(config),
            workloads: vec![workload::MINIMAL, workload::BROWSER],
            status: 200,
            least_warm_up: 0,
        }
    }

    /// Runs under these workloads instead. Each workload has its own table.
    pub fn under(self, workloads: &[Workload]) -> Self {
        Self { workloads: workloads.to_vec(), ..self }
    }

    /// For a row whose tables take more requests to fill than its workload's warm-up has.
    pub fn warmed_by(self, requests: u64) -> Self {
        Self { least_warm_up: requests, ..self }
    }

    /// The status that every measured response must have, so that a row cannot look cheap by
    /// refusing.
    pub fn answering(self, status: u16) -> Self {
        Self { status, ..self }
    }

    /// This row, and one whose modules make the same hostcalls with no logic.
    pub fn and_bare(self) -> [Self; 2] {
        let config = Rc::clone(&self.config);
        let bare = Self {
            name: format!("{}: its calls alone", self.name),
            config: Rc::new(move || config().modules_from(".cache/bare")),
            ..self.clone()
        };
        [self, bare]
    }
}
