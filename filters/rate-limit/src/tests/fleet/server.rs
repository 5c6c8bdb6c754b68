//! Models of the two servers, from their source.

use std::collections::HashMap;

use prost::Message;
use seawall_core::{Duration, UnixTime};

use crate::ServerLimit;
use crate::fleet::protocol::{CurrentLimit, OK, OVER_LIMIT, Pair, Request, Response, Status};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Ratelimit,
    Limitador,
    LimitadorWithHeaders,
}

pub const KINDS: [Kind; 3] = [Kind::Ratelimit, Kind::Limitador, Kind::LimitadorWithHeaders];

pub struct Server {
    kind: Kind,
    pub limits: Vec<ServerLimit>,
    /// Each count, and when it expires.
    counters: HashMap<(String, String), (u32, UnixTime)>,
    pub calls: usize,
}

impl Server {
    pub fn new(kind: Kind, limits: Vec<ServerLimit>) -> Self {
        Self { kind, limits, counters: HashMap::new(), calls: 0 }
    }

    pub fn counted(&self) -> u32 {
        self.counters.values().map(|(count, _)| count).sum()
    }

    /// Answers calls that come together. Limitador checks them all before it counts any.
    pub fn answer(&mut self, calls: &[Vec<u8>], now: UnixTime) -> Vec<Vec<u8>> {
        self.calls += calls.len();
        self.counters.retain(|_, (_, expiry)| *expiry > now);
        let before = self.counters.clone();
        let answer = |call: &Vec<u8>| {
            let request = Request::decode(&call[..]).unwrap();
            let [rule, client] = [0, 1].map(|entry| request.descriptors[0].entries[entry].value.clone());
            let Some(limit) = self.limits.iter().find(|limit| limit.name == rule) else {
                let statuses = (self.kind == Kind::Ratelimit).then(Status::default).into_iter().collect();
                return Response { code: OK, statuses, headers: Vec::new() };
            };
            let (name, hits) = ((rule, client), request.hits_addend.max(1));
            if self.kind == Kind::Ratelimit {
                let unit =
                    [("second", 1), ("minute", 60), ("hour", 3600)].iter().find(|unit| unit.0 == limit.unit).unwrap().1;
                let end = UnixTime::ZERO + Duration::from_secs(((now - UnixTime::ZERO).as_secs() / unit + 1) * unit);
                let (count, _) = self.counters.entry(name).or_insert((0, end));
                *count += hits;
                let current_limit = Some(CurrentLimit { requests_per_unit: limit.limit });
                let statuses = vec![Status { current_limit, remaining: limit.limit.saturating_sub(*count) }];
                return Response {
                    code: if *count > limit.limit { OVER_LIMIT } else { OK },
                    statuses,
                    headers: Vec::new(),
                };
            }
            let remaining = limit.limit.checked_sub(before.get(&name).map_or(0, |counter| counter.0) + hits);
            if remaining.is_some() {
                self.counters.entry(name).or_insert((0, now + Duration::from_secs(limit.seconds))).0 += hits;
            }
            let headers = [
                ("X-RateLimit-Limit", format!("{0}, {0};w={1}", limit.limit, limit.seconds)),
                ("X-RateLimit-Remaining", remaining.unwrap_or(0).to_string()),
            ];
            let headers = headers.into_iter().filter(|_| self.kind == Kind::LimitadorWithHeaders);
            let headers = headers.map(|(key, value)| Pair { key: key.into(), value }).collect();
            Response { code: if remaining.is_some() { OK } else { OVER_LIMIT }, statuses: Vec::new(), headers }
        };
        calls.iter().map(answer).map(|response| response.encode_to_vec()).collect()
    }
}
