//! Pauses a key for as long as the upstream's own refusal asks.

use seawall_core::config::ensure;
use seawall_core::headers::parse_digits;
use seawall_core::status::grpc;
use seawall_core::{Answer, Change, ConfigError, Counter, Duration, Env, Exchange, Instant, Setup, Worth, http_date};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::client::{Client, Tables};

pub struct HoldOff {
    longest: Duration,
    pauses: Tables<Pause>,
    begun: Counter,
}

/// The length is kept apart, so that lowering `obey_retry_after` shortens a pause under way.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Pause {
    from: Instant,
    length: Duration,
}

impl HoldOff {
    pub fn new(longest: Duration, max_keys: u32, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        ensure(!longest.is_zero(), "obey_retry_after", "too short; give the longest pause, such as 5m, or remove it")?;
        Ok(Self {
            longest,
            pauses: Tables::new("hold_off.1", max_keys, setup)?,
            begun: setup.counter("hold_offs", &[]),
        })
    }

    pub fn time_left(&self, env: &Env<'_>, client: Client) -> Duration {
        let pause = self.pauses.of(client).get(env, &client.key).ok().flatten();
        pause.map_or(Duration::ZERO, |pause| self.end(&pause) - env.now())
    }

    /// Reads a response's headers. A pause only ever grows, since responses arrive in any order.
    pub fn observe(&self, exchange: &Exchange<'_>, client: Client) {
        let Some(length) = asked_for(exchange).filter(|length| !length.is_zero()) else { return };
        let worth = |pause: &Pause, now| match self.end(pause) {
            end if end > now => Worth::Rank(end.as_nanos()),
            _ => Worth::Expired,
        };
        let began = self.pauses.of(client).update(exchange, &client.key, worth, |running, now| {
            let asked = Pause { from: now, length };
            let is_later = running.is_none_or(|running| self.end(&asked) > self.end(&running));
            (if is_later { Change::Put(asked) } else { Change::Keep }, running.is_none())
        });
        exchange.add(self.begun, (began == Ok(true)).into());
    }

    fn end(&self, pause: &Pause) -> Instant {
        pause.from + pause.length.min(self.longest)
    }
}

fn asked_for(exchange: &Exchange<'_>) -> Option<Duration> {
    match exchange.answer()? {
        Answer::Http(429) => retry_after(exchange),
        Answer::Grpc(grpc::RESOURCE_EXHAUSTED) => {
            parse_digits(exchange.response_header("grpc-retry-pushback-ms")?).map(Duration::from_millis)
        }
        _ => None,
    }
}

/// RFC 9110, 10.2.3: seconds or a date. Some APIs send a fraction.
fn retry_after(exchange: &Exchange<'_>) -> Option<Duration> {
    let value = exchange.response_header("retry-after")?;
    if let Ok(seconds) = str::from_utf8(value).ok()?.parse() {
        return Some(Duration::from_secs_f64(seconds));
    }
    // Measured on the upstream's own clock, in case ours differs.
    let sent = exchange.response_header("date").and_then(http_date::parse).or_else(|| exchange.unix_time())?;
    Some(http_date::parse(value)? - sent)
}
