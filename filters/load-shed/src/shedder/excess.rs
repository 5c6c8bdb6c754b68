//! What happens to a request that the upstream cannot take.

use seawall_core::pressure::Pressure;
use seawall_core::{
    ConfigError, Counter, Duration, Exchange, HeaderName, Mode, Reason, Refusal, ReplyConfig, Setup, Verdict,
};

use crate::config::Divert;
use crate::priority::{PerPriority, Priority};

/// How long other filters take the rule to be under pressure after it sheds a request.
const PRESSURE_LASTS: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// No room in the queue, or the upstream is short of CPU or memory.
    Full,
    /// Its time ran out in a queue that has stood for as long as a request may wait.
    TimedOut,
    /// Its time ran out sooner, by an earlier hop's stamp. A caller can forge that, so it is no sign
    /// of overload.
    CutShort,
    /// Too old on arrival, by such a stamp.
    Stale,
    /// By `refuse_percent`.
    Ordered,
}

pub struct Excess {
    overloaded: Refusal,
    queue_timeout: Refusal,
    divert: Option<(Divert, Counter)>,
    shed: PerPriority<Counter>,
    pressure: Pressure,
    mode: Mode,
}

impl Excess {
    pub fn new(
        divert: Option<Divert>,
        reply: Option<&ReplyConfig>,
        setup: &mut Setup<'_>,
    ) -> Result<Self, ConfigError> {
        let metric = if setup.mode() == Mode::Shadow { "shadow_shed" } else { "shed" };
        Ok(Self {
            overloaded: setup.refusal(Reason::Overloaded, "reply", reply)?,
            queue_timeout: setup.refusal(Reason::QueueTimeout, "reply", reply)?,
            divert: divert.map(|divert| (divert, setup.outcome("diverted"))),
            shed: PerPriority::new(|priority| setup.counter(metric, &[("priority", priority.name())])),
            pressure: setup.pressure(),
            mode: setup.mode(),
        })
    }

    pub fn divert_header(&self) -> Option<&HeaderName> {
        self.divert.as_ref().map(|(divert, _)| &divert.header)
    }

    pub fn shed(&self, cause: Cause, priority: Priority, exchange: &mut Exchange<'_>) -> Verdict {
        exchange.count(*self.shed.of(priority));
        if matches!(cause, Cause::Full | Cause::TimedOut) {
            self.pressure.raise(exchange, exchange.now() + PRESSURE_LASTS);
        }
        match (cause, &self.divert) {
            (Cause::Stale, _) | (Cause::TimedOut | Cause::CutShort, None) => self.queue_timeout.issue(exchange).into(),
            (_, None) => self.overloaded.issue(exchange).into(),
            (_, Some((divert, diverted))) => {
                exchange.count(*diverted);
                if self.mode == Mode::Enforce {
                    exchange.set_header(&divert.header, divert.value.as_bytes());
                }
                Verdict::Continue
            }
        }
    }
}
