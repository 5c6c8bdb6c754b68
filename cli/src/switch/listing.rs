//! A switch as the command shows it.

use seawall_core::switches::Record;
use seawall_core::{Duration, UnixTime};
use serde::Serialize;

use crate::table::Align::Left;
use crate::table::{Row, layout, paint};
use crate::terminal::Colour::{Faint, Green, Plain, Red};
use crate::terminal::Painter;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Active,
    Expired,
    Invalid,
}

#[derive(Serialize)]
pub struct Listed {
    name: String,
    value: Option<String>,
    /// In milliseconds since 1970.
    expires_at: Option<u64>,
    state: State,
    problem: Option<String>,
}

impl Listed {
    pub fn new(name: String, record: Option<Record>, problem: Option<String>, now: UnixTime) -> Self {
        let state = match &record {
            Some(record) if record.has_expired(now) => State::Expired,
            _ if problem.is_some() => State::Invalid,
            _ => State::Active,
        };
        let (value, expires_at) = record.map_or((None, None), |record| (record.value, record.expires_at));
        Self { name, value, expires_at, state, problem }
    }

    fn row(&self, now: UnixTime) -> Row {
        let expiry = self.expires_at.map_or("never".into(), |millis| {
            let at = UnixTime::ZERO + Duration::from_millis(millis);
            if at > now { format!("in {}", roughly(at - now)) } else { format!("{} ago", roughly(now - at)) }
        });
        let state = match self.state {
            State::Active => (Green, "active".into()),
            State::Expired => (Faint, "expired".into()),
            State::Invalid => (Red, format!("invalid: {}", self.problem.as_deref().unwrap_or_default())),
        };
        vec![(Plain, self.name.clone()), (Plain, self.value.clone().unwrap_or("-".into())), (Plain, expiry), state]
    }
}

pub fn table(listed: &[Listed], now: UnixTime, painter: Painter) -> String {
    let columns = ["SWITCH", "VALUE", "EXPIRES", "STATE"].map(|heading| (heading, Left));
    let rows = layout(&columns, listed.iter().map(|switch| switch.row(now)).collect());
    rows.iter().map(|row| paint(row, usize::MAX, painter) + "\n").collect()
}

/// In the two largest units that apply.
fn roughly(duration: Duration) -> String {
    let seconds = duration.as_millis().div_ceil(1_000);
    let parts = [(seconds / 86_400, 'd'), (seconds / 3_600 % 24, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
    let leading = parts.into_iter().skip_while(|&(count, unit)| count == 0 && unit != 's').take(2).enumerate();
    leading.filter(|&(place, (count, _))| place == 0 || count > 0).map(|(_, (n, unit))| format!("{n}{unit}")).collect()
}
