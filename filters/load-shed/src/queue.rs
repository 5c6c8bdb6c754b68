//! The requests that one worker holds for one rule.

use alloc::collections::{BTreeMap, BTreeSet};

use seawall_core::{Instant, StreamId};

use crate::gate::Tenant;
use crate::priority::{PerPriority, Priority};

/// A waiter's place: later arrivals have greater numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub priority: Priority,
    number: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Waiter {
    pub stream: StreamId,
    pub tenant: Tenant,
    /// When it reached this filter. A stamp from an earlier hop never moves it up the queue.
    pub arrived: Instant,
    /// When it is too old to send.
    pub expires: Instant,
}

#[derive(Default)]
struct Class {
    by_age: BTreeMap<u64, Waiter>,
    by_tenant: BTreeSet<(Tenant, u64)>,
    occupied_since: Instant,
}

#[derive(Default)]
pub struct Queue {
    classes: PerPriority<Class>,
    issued: u64,
}

impl Queue {
    pub fn push(&mut self, priority: Priority, waiter: Waiter) -> Place {
        self.issued = self.issued.wrapping_add(1);
        let class = self.classes.of_mut(priority);
        if class.by_age.is_empty() {
            class.occupied_since = waiter.arrived;
        }
        class.by_age.insert(self.issued, waiter);
        class.by_tenant.insert((waiter.tenant, self.issued));
        Place { priority, number: self.issued }
    }

    pub fn remove(&mut self, place: Place) -> Option<Waiter> {
        let class = self.classes.of_mut(place.priority);
        let waiter = class.by_age.remove(&place.number)?;
        class.by_tenant.remove(&(waiter.tenant, place.number));
        Some(waiter)
    }

    /// When a priority last had nobody waiting.
    pub fn occupied_since(&self, priority: Priority) -> Instant {
        self.classes.of(priority).occupied_since
    }

    pub fn count(&self, priority: Priority) -> u32 {
        self.classes.of(priority).by_age.len() as u32
    }

    pub fn total(&self) -> u32 {
        Priority::ALL.into_iter().map(|priority| self.count(priority)).fold(0, u32::saturating_add)
    }

    /// The newest waiter of a priority, or the oldest.
    pub fn end(&self, priority: Priority, newest: bool) -> Option<(Place, &Waiter)> {
        let (&number, waiter) = end_of(self.classes.of(priority).by_age.iter(), newest)?;
        Some((Place { priority, number }, waiter))
    }

    /// Like [`Self::end`], among the waiters of the tenant that holds the fewest slots.
    pub fn next(&self, priority: Priority, newest: bool, held_by: impl Fn(Tenant) -> u32) -> Option<(Place, &Waiter)> {
        let class = self.classes.of(priority);
        let (mut place, waiter) = self.end(priority, newest)?;
        let mut fewest = held_by(waiter.tenant);
        let mut unseen = Some(Tenant::MIN);
        // Only a bounded number of tenants count as holding anything, which bounds this search.
        while fewest > 0
            && let Some(&(tenant, _)) = unseen.and_then(|from| class.by_tenant.range((from, 0)..).next())
        {
            if held_by(tenant) < fewest {
                fewest = held_by(tenant);
                place.number = end_of(class.by_tenant.range((tenant, 0)..=(tenant, u64::MAX)), newest)?.1;
            }
            unseen = tenant.checked_add(1);
        }
        Some((place, class.by_age.get(&place.number)?))
    }
}

fn end_of<I: DoubleEndedIterator>(mut items: I, last: bool) -> Option<I::Item> {
    if last { items.next_back() } else { items.next() }
}
