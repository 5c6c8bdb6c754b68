//! Counts the requests in flight, in a few bytes however many there are.
//!
//! Slots are counted by the generation in which they were taken, and the oldest generation is
//! forgotten as a new one begins. So a slot that nobody releases, such as a dead VM's, expires.

use alloc::vec::Vec;

use seawall_core::{Duration, Instant};
use zerocopy::{Immutable, IntoBytes, TryFromBytes};

/// A slot lasts for at least the timeout, and at most a third longer.
const GENERATIONS: usize = 4;
/// How many generations pass in one timeout.
const SPANS: u64 = GENERATIONS as u64 - 1;
/// Tenants beyond this many count as holding nothing. A busy one soon takes a freed place.
pub const MAX_TENANTS: usize = 64;

/// A hash of the fairness key.
pub type Tenant = u32;

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    generation: u64,
    tenant: Option<Tenant>,
}

/// Slots held, newest generation first.
#[derive(Clone, Copy, Debug, Default, PartialEq, TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Counts([u32; GENERATIONS]);

impl Counts {
    fn total(&self) -> u32 {
        self.0.iter().fold(0, |total, &count| total.saturating_add(count))
    }

    fn add(&mut self, age: u64, change: i32) {
        if let Some(count) = usize::try_from(age).ok().and_then(|age| self.0.get_mut(age)) {
            *count = count.saturating_add_signed(change);
        }
    }

    fn age(&mut self) {
        let [newest, newer, older, _expired] = self.0;
        self.0 = [0, newest, newer, older];
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Totals {
    began: Instant,
    generation: u64,
    counts: Counts,
}

#[derive(Clone, Copy, Debug, PartialEq, TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Holding {
    tenant: Tenant,
    counts: Counts,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slots {
    pub totals: Totals,
    pub holdings: Vec<Holding>,
}

impl Slots {
    pub fn in_flight(&self) -> u32 {
        self.totals.counts.total()
    }

    pub fn held_by(&self, tenant: Tenant) -> u32 {
        let holding = self.holdings.iter().find(|holding| holding.tenant == tenant);
        holding.map_or(0, |holding| holding.counts.total())
    }

    pub fn take(&mut self, tenant: Option<Tenant>) -> Slot {
        self.totals.counts.add(0, 1);
        if let Some(tenant) = tenant
            && self.holdings.len() < MAX_TENANTS
            && self.held_by(tenant) == 0
        {
            self.holdings.push(Holding { tenant, counts: Counts::default() });
        }
        let tracked = self.counts_of(tenant).map(|counts| counts.add(0, 1));
        Slot { generation: self.totals.generation, tenant: tracked.and(tenant) }
    }

    pub fn release(&mut self, slot: Slot) {
        let age = self.totals.generation.wrapping_sub(slot.generation);
        self.totals.counts.add(age, -1);
        if let Some(counts) = self.counts_of(slot.tenant) {
            counts.add(age, -1);
            self.forget_idle_tenants();
        }
    }

    /// Forgets the slots taken more than `timeout` ago.
    pub fn expire(&mut self, now: Instant, timeout: Duration) {
        let span = Duration::from_nanos(timeout.as_nanos().div_ceil(SPANS));
        if now - self.totals.began < span {
            return;
        }
        let passed = (now - self.totals.began).as_nanos().checked_div(span.as_nanos()).unwrap_or(0);
        self.totals.began = self.totals.began + span.times(passed);
        for _ in 0..passed.min(GENERATIONS as u64) {
            self.totals.generation = self.totals.generation.wrapping_add(1);
            self.totals.counts.age();
            self.holdings.iter_mut().for_each(|holding| holding.counts.age());
        }
        self.forget_idle_tenants();
    }

    fn counts_of(&mut self, tenant: Option<Tenant>) -> Option<&mut Counts> {
        let holding = self.holdings.iter_mut().find(|holding| Some(holding.tenant) == tenant);
        holding.map(|holding| &mut holding.counts)
    }

    fn forget_idle_tenants(&mut self) {
        self.holdings.retain(|holding| holding.counts.total() > 0);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    #[cfg(target_arch = "wasm32")]
    use wasm_bindgen_test::wasm_bindgen_test as test;

    use super::*;

    const TIMEOUT: u64 = 300;

    fn expire(slots: &mut Slots, now: u64) {
        slots.expire(Instant::from_nanos(now), Duration::from_nanos(TIMEOUT));
    }

    #[test]
    fn releasing_an_expired_slot_frees_nobody_else_s() {
        let mut slots = Slots::default();
        let expired = slots.take(Some(7));
        expire(&mut slots, 2 * TIMEOUT);
        slots.take(Some(7));
        slots.release(expired);
        assert_eq!((slots.in_flight(), slots.held_by(7)), (1, 1));
    }

    proptest! {
        #[test]
        fn counts_every_young_slot_and_no_old_one(
            steps in prop::collection::vec((0..12u64, 0..200u32, prop::bool::weighted(0.7)), 1..400),
        ) {
            let (mut slots, mut held, mut now) = (Slots::default(), Vec::new(), 0);
            for (elapsed, choice, takes) in steps {
                now += elapsed;
                expire(&mut slots, now);
                if takes || held.is_empty() {
                    held.push((now, slots.take(Some(choice))));
                } else {
                    slots.release(held.swap_remove(choice as usize % held.len()).1);
                }
                let younger = |age| held.iter().filter(|(taken, _)| now - taken <= age).count() as u32;
                prop_assert!((younger(TIMEOUT)..=younger(TIMEOUT * 4 / 3)).contains(&slots.in_flight()));
                prop_assert!(slots.holdings.len() <= MAX_TENANTS);
            }
            held.into_iter().for_each(|(_, slot)| slots.release(slot));
            prop_assert_eq!((slots.in_flight(), slots.holdings.len()), (0, 0));
        }
    }
}
