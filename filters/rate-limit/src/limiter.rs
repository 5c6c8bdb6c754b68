//! One limit for every key, counted in this proxy or across the fleet.

use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::string::String;

use seawall_core::{ConfigError, Env, Setup};

use crate::Algorithm;
use crate::fleet::protocol::ServerLimit;
use crate::fleet::{FleetLimit, Service};
use crate::local::LocalLimit;
use crate::quota::Quota;
use crate::ruling::{Demand, Patience, Ruling, Ticket};

pub struct Limiter {
    pub quota: Quota,
    /// See [`Quota::describe`].
    pub description: String,
    /// The greatest cost that could ever pass.
    pub dearest: u32,
    ledger: Ledger,
}

enum Ledger {
    Local(Box<LocalLimit>),
    Fleet(Box<FleetLimit>),
}

/// What a rule with `scope: fleet` adds to each of its limits.
pub struct Sharing {
    pub service: Rc<Service>,
    pub fallback_share: f64,
}

impl Limiter {
    pub fn new(
        quota: Quota,
        chosen_override: Option<&str>,
        sharing: Option<&Sharing>,
        max_keys: u32,
        setup: &mut Setup<'_>,
    ) -> Result<Self, ConfigError> {
        let meter = quota.meter()?;
        let dearest = meter.dearest();
        let ledger = match sharing {
            None => Ledger::Local(Box::new(LocalLimit::new(quota, meter, chosen_override, max_keys, setup)?)),
            Some(sharing) => {
                let mend = "the service has no such window; use whole seconds that divide a day, a week or 30 days";
                let on_server = ServerLimit::new(setup.rule_name(), chosen_override, quota.limit, quota.period()?)
                    .ok_or_else(|| ConfigError::new(mend).at("per"))?;
                let service = Rc::clone(&sharing.service);
                Ledger::Fleet(Box::new(FleetLimit::new(service, on_server, sharing.fallback_share, max_keys, setup)?))
            }
        };
        Ok(Self { quota, description: quota.describe(), dearest, ledger })
    }

    /// Whether a charge lasts only as long as its request.
    pub fn lends_slots(&self) -> bool {
        self.quota.algorithm == Algorithm::Concurrency
    }

    pub fn fleet(&self) -> Option<&FleetLimit> {
        match &self.ledger {
            Ledger::Local(_) => None,
            Ledger::Fleet(limit) => Some(limit),
        }
    }

    /// What [`charge`](Self::charge) would decide.
    pub fn check(&self, env: &Env<'_>, demand: Demand, patience: Patience) -> Ruling {
        match &self.ledger {
            Ledger::Local(limit) => limit.rule(env, demand, patience.left, false),
            Ledger::Fleet(limit) => limit.check(env, demand, patience),
        }
    }

    /// Takes the key's next turn, if that is within `patience`.
    pub fn charge(&self, env: &Env<'_>, demand: Demand, patience: Patience) -> Ruling {
        match &self.ledger {
            Ledger::Local(limit) => limit.rule(env, demand, patience.left, true),
            Ledger::Fleet(limit) => limit.charge(env, demand, patience),
        }
    }

    pub fn refund(&self, env: &Env<'_>, demand: Demand, ticket: Ticket) {
        match &self.ledger {
            Ledger::Local(limit) => limit.refund(env, demand, ticket),
            Ledger::Fleet(limit) => limit.refund(env, demand, ticket),
        }
    }

    pub fn renew(&self, env: &Env<'_>, demand: Demand, ticket: Ticket) -> Ticket {
        match &self.ledger {
            Ledger::Local(limit) => limit.renew(env, demand, ticket),
            Ledger::Fleet(_) => ticket,
        }
    }
}
