//! Why a request gets `store_unavailable`.

use core::cell::Cell;

use seawall_core::{Counter, Duration, Env, Instant, Level, Setup, StateError};

const LOG_EVERY: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    Unreachable,
    Full,
    CallerFull,
    UnknownRecord,
    BodyUnseen,
    BodyStalled,
    Host,
}

/// Each trouble's label, and the log's advice.
const WORDS: [(&str, &str); 7] = [
    ("unreachable", "etcd does not answer; check it and the cluster in fleet.etcd"),
    ("full", "the store is full; raise max_keys, max_storage or etcd's quota, or lower ttl"),
    ("caller_full", "one caller has used its share of the store; if it is honest, raise max_keys_per_caller"),
    ("unknown_record", "etcd holds a record that this release cannot read; upgrade this proxy"),
    ("body_unseen", "no body came; compare_body: content needs allow_on_headers_stop_iteration: true in Envoy"),
    ("body_stalled", "a caller was too slow in sending its body"),
    ("host", "the proxy failed a call"),
];

impl From<StateError> for Trouble {
    fn from(error: StateError) -> Self {
        if error == StateError::Full { Self::Full } else { Self::Host }
    }
}

/// Counts each trouble, and logs it now and then.
pub struct Troubles {
    rule: alloc::string::String,
    seen: [(Counter, Cell<Instant>); WORDS.len()],
}

impl Troubles {
    pub fn new(setup: &mut Setup<'_>) -> Self {
        let seen = WORDS.map(|(cause, _)| (setup.counter("unavailable", &[("cause", cause)]), Cell::default()));
        Self { rule: setup.full_name(), seen }
    }

    pub fn note(&self, env: &Env<'_>, trouble: Trouble) {
        let Some(((counter, logged_at), (_, advice))) = self.seen.iter().zip(&WORDS).nth(trouble as usize) else {
            return;
        };
        env.count(*counter);
        if env.now() - logged_at.get() >= LOG_EVERY {
            logged_at.set(env.now());
            env.log(Level::Warn, format_args!("{} cannot take a request: {advice}", self.rule));
        }
    }
}
