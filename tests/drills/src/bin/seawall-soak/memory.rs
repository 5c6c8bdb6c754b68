//! Whether Envoy's memory is flat.

use std::fmt;

use seawall_harness::{Envoy, Table};

const MIB: f64 = (1 << 20) as f64;

/// Envoy's own heap holds shared data and what each stream and plugin costs the host. The VMs show
/// only in resident memory, which the allocator and V8 make noisier.
const KINDS: [(&str, f64); 2] = [("Heap", 2.0), ("Resident", 8.0)];

#[derive(Default)]
pub struct Memory(Vec<[f64; 2]>);

impl Memory {
    pub async fn sample(&mut self, envoy: &Envoy) {
        self.0.push([envoy.heap_bytes().await as f64 / MIB, envoy.resident_bytes() as f64 / MIB]);
    }

    /// The least in each quarter of the run. Buffers come and go, but a leak raises the floor.
    fn floors(&self, kind: usize) -> [f64; 4] {
        [0, 1, 2, 3].map(|quarter| {
            let samples = &self.0[quarter * self.0.len() / 4..(quarter + 1) * self.0.len() / 4];
            samples.iter().map(|sample| sample[kind]).fold(f64::NAN, f64::min)
        })
    }

    /// Tables fill in the first quarter, so growth counts from the second.
    pub fn assert_flat(&self) {
        for (kind, (name, allowed)) in KINDS.into_iter().enumerate() {
            let [_, second, _, last] = self.floors(kind);
            assert!(last - second <= allowed, "{name} memory grew from {second:.1} to {last:.1} MiB");
        }
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(["Least MiB", "First quarter", "Second", "Third", "Last"]);
        for (kind, (name, _)) in KINDS.into_iter().enumerate() {
            table.row([name.into()].into_iter().chain(self.floors(kind).map(|floor| format!("{floor:.1}"))));
        }
        table.fmt(out)
    }
}
