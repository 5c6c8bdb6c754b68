//! Learns how a request that was let go has ended, and records that.

use seawall_core::reason::REASON_HEADER;
use seawall_core::{Audience, Reason};

use super::{Attempt, Scene, Stage};
use crate::etcd::Swap;
use crate::plan::Place;
use crate::record::Ending;

/// These are about the first exchange, not about its result.
const PASSING_HEADERS: [&[u8]; 3] = [b"date", b"x-envoy-upstream-service-time", b"x-envoy-attempt-count"];

impl Attempt {
    pub fn on_response(&mut self, scene: &mut Scene<'_, '_>) {
        let (rule, exchange) = (scene.rule, &*scene.exchange);
        if !matches!(self.stage, Stage::Running) {
            return;
        }
        if exchange.is_from_upstream() != Some(true) {
            return self.end(scene, if exchange.never_left() { Ending::Freed } else { Ending::Unknown });
        }
        let headers = exchange.response_headers();
        let Some(status) = exchange.status() else { return self.end(scene, Ending::Unknown) };
        if rule.free_on.as_ref().is_some_and(|statuses| statuses.contains(status)) {
            return self.end(scene, Ending::Freed);
        }
        // A service may pass on a refusal that it got halfway through its work.
        if headers.get(REASON_HEADER).is_some_and(|reason| reason != Reason::Replayed.name().as_bytes()) {
            return self.end(scene, Ending::Unknown);
        }
        let is_for_everyone = rule.naming.audience == Audience::Everyone;
        let keeps = |name: &[u8]| !(PASSING_HEADERS.contains(&name) || (is_for_everyone && name == b"set-cookie"));
        // A reply cannot carry a gRPC message.
        let begin = || scene.shared.recorder.begin(status, headers, keeps, rule.max_body).ok();
        self.stage = Stage::Answering(if exchange.is_grpc() { None } else { begin() });
        if exchange.response_has_ended() {
            self.end_answered(scene, true);
        }
    }

    pub fn on_response_body(&mut self, scene: &mut Scene<'_, '_>, length: usize) {
        let Stage::Answering(recording) = &mut self.stage else { return };
        recording.take_if(|recording| recording.add_chunk(scene.exchange, length).is_err());
        // The caller may retry as soon as it has the declared length, before the stream ends.
        if scene.exchange.response_has_ended() || recording.as_ref().is_some_and(|recording| recording.is_full()) {
            self.end_answered(scene, true);
        }
    }

    pub fn on_done(&mut self, scene: &mut Scene<'_, '_>) {
        match self.stage {
            Stage::Reading { .. } | Stage::Claiming { .. } => self.stand_down(scene),
            // Only a stream that its caller has left is sure to go no further.
            Stage::Running if scene.exchange.caller_left() && scene.exchange.never_left() => {
                self.end(scene, Ending::Freed)
            }
            Stage::Running => self.end(scene, Ending::Unknown),
            // It was cut off, or ended in trailers, which a reply cannot carry.
            Stage::Answering(_) => self.end_answered(scene, false),
            Stage::Over => {}
        }
    }

    fn end_answered(&mut self, scene: &mut Scene<'_, '_>, is_whole: bool) {
        let Stage::Answering(recording) = core::mem::replace(&mut self.stage, Stage::Over) else { return };
        let response = recording.as_ref().filter(|_| is_whole).and_then(|recording| recording.finish().ok());
        self.end(scene, Ending::Answered(response.unwrap_or_default()));
    }

    fn end(&mut self, scene: &mut Scene<'_, '_>, ending: Ending<'_>) {
        self.stage = Stage::Over;
        let (rule, exchange) = (scene.rule, &*scene.exchange);
        let Ok(charge) = self.charge else { return };
        let etcd = scene.shared.etcd(exchange).filter(|_| matches!(rule.place, Place::Etcd { .. }));
        let mut response = match ending {
            Ending::Answered(response) if etcd.as_ref().is_none_or(|(client, _)| client.has_room_for_a_response()) => {
                response
            }
            _ => &[],
        };
        if ending == Ending::Freed {
            rule.quota.refund(exchange, &self.caller, charge);
        } else if !rule.quota.renew(exchange, &self.caller, charge, rule.terms.ttl, response.len()) {
            response = &[];
        }
        let ended = self.head.ended(ending);
        let mut is_kept = !response.is_empty();
        if let Place::Local(local) = &rule.place {
            is_kept = local.settle(exchange, &self.name, self.head, ended, response, rule.terms.ttl);
        } else if let Some((client, link)) = etcd {
            let (expected, value) =
                (self.head.encode(&[]), ended.map(|head| head.encode(response)).unwrap_or_default());
            client.tell(exchange, link, Swap { key: self.etcd_key(rule), expected, value, span: rule.terms.ttl });
        }
        exchange.count(match ending {
            Ending::Freed => rule.endings.freed,
            Ending::Unknown => rule.endings.unknown,
            Ending::Answered(_) if is_kept => rule.endings.kept,
            Ending::Answered(_) => rule.endings.not_kept,
        });
    }
}
