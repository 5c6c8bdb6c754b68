//! What Envoy costs, from Linux's `/proc`.

use std::fs;
use std::time::Duration;

use crate::Envoy;

impl Envoy {
    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    /// Resident memory in bytes, which includes the wasm VMs.
    pub fn resident_bytes(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).expect("/proc");
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).expect("VmRSS");
        1024 * first_number(line)
    }

    /// Bytes in use on Envoy's own heap, which holds shared data but not the wasm VMs.
    pub async fn heap_bytes(&self) -> u64 {
        let memory = self.admin.get("/memory").await.json();
        first_number(memory["allocated"].as_str().expect("a count of bytes"))
    }

    /// CPU time so far of all threads, to the nanosecond.
    pub fn cpu_time(&self) -> Duration {
        self.cpu_time_of_threads("")
    }

    /// CPU time so far of the worker threads alone.
    pub fn worker_cpu_time(&self) -> Duration {
        self.cpu_time_of_threads("wrk:")
    }

    fn cpu_time_of_threads(&self, name_prefix: &str) -> Duration {
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid())).expect("/proc");
        let nanoseconds = threads.flatten().filter_map(|thread| {
            let read = |file| fs::read_to_string(thread.path().join(file)).ok();
            read("comm").filter(|name| name.starts_with(name_prefix))?;
            Some(first_number(&read("schedstat")?))
        });
        Duration::from_nanos(nanoseconds.sum())
    }
}

fn first_number(text: &str) -> u64 {
    let number = text.split_whitespace().next().and_then(|word| word.parse().ok());
    number.unwrap_or_else(|| panic!("no number in {text:?}"))
}
