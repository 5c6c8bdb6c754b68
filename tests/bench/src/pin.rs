//! Keeps Envoy and the load on different cores.

use std::fs;
use std::process::{Command, Stdio};

pub struct Cores {
    all: String,
}

impl Cores {
    /// The cores that this process may use.
    pub fn allowed() -> Self {
        let status = fs::read_to_string("/proc/self/status").expect("the benchmark needs Linux");
        let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
        Self { all: list.expect("a list of cores").trim().into() }
    }

    /// Puts this process on the first core and the Envoys on the last, until `self` is dropped.
    pub fn separate(&self, envoys: impl Iterator<Item = u32>) {
        let cores: Vec<_> = self.all.split([',', '-']).collect();
        assert!(cores.len() > 1, "the benchmark needs two cores");
        pin(std::process::id(), cores[0]);
        envoys.for_each(|envoy| pin(envoy, cores[cores.len() - 1]));
    }
}

impl Drop for Cores {
    fn drop(&mut self) {
        pin(std::process::id(), &self.all);
    }
}

fn pin(process: u32, cores: &str) {
    let status = Command::new("taskset")
        .args(["--all-tasks", "--cpu-list", "--pid", cores, &process.to_string()])
        .stdout(Stdio::null())
        .status();
    assert!(status.is_ok_and(|status| status.success()), "taskset failed");
}
