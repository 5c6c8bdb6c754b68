//! Whether requests are arriving much faster than usual.

use libm::logf;
use seawall_core::Duration;
use zerocopy::{Immutable, IntoBytes, TryFromBytes};

/// As a difference of logarithms: about 1.65 times the usual rate.
const SURGE: f32 = 0.5;

#[derive(Clone, Copy, Debug, Default, PartialEq, TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Surge {
    arrivals: u32,
    /// Moving averages of the log arrival rate, both zero before the first sample.
    lately: f32,
    usually: f32,
}

impl Surge {
    pub fn arrive(&mut self) {
        self.arrivals = self.arrivals.wrapping_add(1);
    }

    pub fn arrivals(&self) -> u32 {
        self.arrivals
    }

    /// Takes the rate over one request's life, which began at `arrivals_before` and lasted `age`.
    pub fn observe(&mut self, arrivals_before: u32, age: Duration, quick_window: f32, slow_window: f32) {
        let arrived = self.arrivals.wrapping_sub(arrivals_before) as f32 + 1.0;
        let rate = logf(arrived / age.as_nanos().max(1) as f32);
        if self.usually == 0.0 {
            (self.lately, self.usually) = (rate, rate);
        }
        self.lately += (rate - self.lately) / quick_window;
        self.usually += (rate - self.usually) / slow_window;
    }

    pub fn is_on(&self) -> bool {
        self.lately > self.usually + SURGE
    }

    pub fn forget(&mut self) {
        (self.lately, self.usually) = (0.0, 0.0);
    }
}
