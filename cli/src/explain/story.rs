//! What the filters did with a request, pieced together from their trace and their counters.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::SystemTime;

use seawall_core::callout::CallEvent;
use seawall_core::metrics::name_part;
use seawall_core::status::grpc;
use seawall_core::{Duration, Headers, Key, Mode, UnixTime};
use seawall_load_shed::PRIORITY_HEADER;
use seawall_sim::{Call, Proxy, Request, Response, Traced};
use serde::Serialize;

use super::request::RequestArguments;
use crate::plugins::{Chain, Plugin};
use crate::terminal::{Colour, Painter, printable};

const MOST_TICKS: usize = 100_000;

#[derive(Default, Serialize)]
pub struct Story {
    /// Where the chain's first document begins.
    line: usize,
    request: String,
    rules: Vec<Taken>,
    /// The sections in which no rule matched.
    unmatched: Vec<&'static str>,
    lane: Option<String>,
    priority: Option<String>,
    deadline_ms: Option<u64>,
    /// The request headers that the filters set, and as `None` those that they removed.
    headers: BTreeMap<String, Option<String>>,
    held_ms: u64,
    /// `None` if the request goes upstream.
    reply: Option<Reply>,
    notes: Vec<String>,
}

/// A rule whose `match` holds.
#[derive(Serialize)]
struct Taken {
    section: &'static str,
    name: String,
    shadow: bool,
    /// The rule's own inner rules that matched, such as a rate limit's override.
    inner: Vec<String>,
    /// In the order that they were tried.
    keys: Vec<KeyRead>,
    outcomes: Vec<String>,
    #[serde(skip)]
    written_key: Option<Key>,
}

#[derive(Clone, PartialEq, Serialize)]
struct KeyRead {
    key: String,
    value: Option<String>,
}

#[derive(Serialize)]
struct Reply {
    status: u16,
    grpc_status: Option<u8>,
    reason: String,
}

impl Story {
    pub fn of(chain: &Chain, arguments: &RequestArguments) -> Result<Self, String> {
        let original = arguments.build(chain)?;
        let part = |name| String::from_utf8_lossy(original.headers.get(name).unwrap_or_default());
        let request = format!("{} {}{}", part(":method"), part(":authority"), part(":path"));
        let mut story = Self { line: chain.plugins[0].document.at.line, request, ..Self::default() };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let time = UnixTime::ZERO + Duration::from_secs(arguments.at.unwrap_or(now));

        let mut request = original.clone();
        for plugin in &chain.plugins {
            let proxy = plugin.load().map_err(|finding| finding.message)?;
            proxy.set_unix_time(time);
            request = story.follow(plugin, &proxy, request);
            if story.reply.is_some() {
                break;
            }
        }
        story.headers = changes(&original.headers, &request.headers);
        if story.rules.iter().any(|rule| rule.section == "load_shed" && !rule.shadow) {
            let priority = request.headers.get(PRIORITY_HEADER).unwrap_or(b"normal");
            story.priority = Some(String::from_utf8_lossy(priority).into());
        }
        for option in arguments.missing() {
            if chain
                .plugins
                .iter()
                .any(|plugin| plugin.first_use(|name| name.split('.').next() == Some(option)).is_some())
            {
                story.notes.push(format!("the document reads `{option}`, which is absent here; give --{option}"));
            }
        }
        Ok(story)
    }

    /// Takes the request through one module, and gives it as that module left it.
    fn follow(&mut self, plugin: &Plugin, proxy: &Proxy, request: Request) -> Request {
        proxy.start_trace();
        let start = proxy.now();
        let call = proxy.send(request);
        self.wait_for(&call, proxy);
        self.held_ms += (proxy.now() - start).as_millis();
        self.reply = reply(&call);
        let first = self.rules.len();
        for step in proxy.take_trace() {
            self.note(plugin, step, start);
        }
        let request = call.request();
        // Some outcomes are counted only when the response comes.
        call.respond(Response::new(200));
        let metrics = proxy.metrics();
        for rule in &mut self.rules[first..] {
            let metric = if rule.shadow { "shadow_requests" } else { "requests" };
            let prefix = format!("seawall.{}.{}.{metric}.outcome.", rule.section, name_part(&rule.name));
            let counted = metrics.iter().filter(|(_, count)| **count > 0);
            rule.outcomes = counted.filter_map(|(name, _)| name.strip_prefix(&prefix)).map(Into::into).collect();
        }
        if proxy.metric("unverified_addresses") > 0 {
            self.notes.push("the address in X-Forwarded-For is unverified; see `trust_forwarded_for`".into());
        }
        if self.reply.is_none() {
            let is_unmatched = |section: &&str| !self.rules[first..].iter().any(|rule| rule.section == *section);
            self.unmatched.extend(plugin.sections().map(|(section, _)| section).filter(is_unmatched));
        }
        request
    }

    /// Runs the clock while the request is held. The fleet's services are not asked, and count as down.
    fn wait_for(&mut self, call: &Call, proxy: &Proxy) {
        for _ in 0..MOST_TICKS {
            // The watch on live switches is a stream, which has no timeout.
            for callout in proxy.take_callouts().iter().filter(|callout| callout.timeout_at.is_some()) {
                let note = format!("cluster {} was not called; this is what happens when it is down", callout.cluster);
                self.notes.extend((!self.notes.contains(&note)).then_some(note));
                proxy.answer(callout, CallEvent::Closed(grpc::UNAVAILABLE));
            }
            let Some(tick) = proxy.next_tick().filter(|_| call.is_held()) else { return };
            proxy.advance(tick - proxy.now());
        }
    }

    fn note(&mut self, plugin: &Plugin, step: Traced, start: seawall_core::Instant) {
        match step {
            Traced::Matched { section: Some(section), rule } => {
                let is_known = self.rules.iter().any(|known| known.section == section && known.name == rule);
                let written = plugin.rules_of(section).find(|written| written.name == rule).filter(|_| !is_known);
                self.rules.extend(written.map(|written| {
                    Taken {
                        section,
                        name: rule,
                        shadow: written.mode == Mode::Shadow,
                        inner: Vec::new(),
                        keys: Vec::new(),
                        outcomes: Vec::new(),
                        written_key: written
                            .fields
                            .get("key")
                            .or(written.fields.get("audience"))
                            .and_then(|key| key.read(plugin.dialect)),
                    }
                }));
            }
            Traced::Matched { rule, .. } => {
                self.rules.last_mut().into_iter().for_each(|last| last.inner.push(rule.clone()))
            }
            Traced::Key { key, value } => {
                let read = KeyRead { key: key.to_string(), value };
                // Where the first match wins, a filter may find its shadow rules too before it reads a key.
                let section = self.rules.last().map(|last| last.section).filter(|&section| section != "rate_limit");
                let is_waiting = |rule: &Taken| {
                    Some(rule.section) == section && rule.keys.is_empty() && rule.written_key.as_ref() == Some(&key)
                };
                let owner = self.rules.iter().position(is_waiting).or(self.rules.len().checked_sub(1));
                if let Some(rule) = owner.map(|owner| &mut self.rules[owner]).filter(|rule| !rule.keys.contains(&read))
                {
                    rule.keys.push(read);
                }
            }
            Traced::Lane(lane) => self.lane = Some(lane),
            Traced::Deadline(at) => self.deadline_ms = Some((at - start).as_millis()),
        }
    }

    pub fn show(&self, is_one_of_several: bool, painter: Painter) -> String {
        let place = if is_one_of_several { format!("  (the document on line {})", self.line) } else { String::new() };
        let mut shown = format!("{}{place}\n\n", painter.paint(Colour::Bold, &printable(&self.request)));
        let mut rows: Vec<(String, String)> = self.rules.iter().map(Taken::row).collect();
        rows.extend(self.unmatched.iter().map(|section| (section.to_string(), "no rule matches".into())));
        rows.sort_by_key(|(name, _)| crate::plugins::sections().position(|section| name.starts_with(section)));
        rows.push(Default::default());

        let milliseconds = |count| Duration::from_millis(count).to_string();
        let facts = [
            ("lane", self.lane.clone()),
            ("priority", self.priority.clone()),
            ("deadline", self.deadline_ms.map(milliseconds)),
        ];
        rows.extend(facts.map(|(name, value)| (name.into(), value.unwrap_or("none".into()))));
        rows.extend((self.held_ms > 0).then(|| ("held for".into(), milliseconds(self.held_ms))));
        rows.extend(self.headers.iter().map(|(name, value)| match value {
            Some(value) => ("sets".into(), format!("{name}: {value}")),
            None => ("removes".into(), name.clone()),
        }));
        let result = match &self.reply {
            None => "goes upstream".into(),
            Some(Reply { grpc_status: Some(status), reason, .. }) => {
                format!("answered with gRPC status {status}, {reason}")
            }
            Some(Reply { status, reason, .. }) => format!("answered with {status}, {reason}"),
        };
        rows.push(("result".into(), result));
        rows.extend(self.notes.iter().map(|note| ("note".into(), note.clone())));
        let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        for (name, text) in rows {
            let _ = writeln!(shown, "{}", format!("{name:width$}  {}", printable(&text)).trim_end());
        }
        shown
    }
}

impl Taken {
    fn row(&self) -> (String, String) {
        let outcome = match (&self.outcomes[..], self.section) {
            ([], "canary") => "not picked".into(),
            ([], _) => "matches".into(),
            (outcomes, _) => outcomes.join(", "),
        };
        let mut parts = vec![if self.shadow { format!("{outcome} (shadow)") } else { outcome }];
        parts.extend(self.inner.iter().map(|inner| format!("with {inner}")));
        parts.extend(self.keys.iter().map(|KeyRead { key, value }| match value {
            Some(value) => format!("key {key} = \"{value}\""),
            None => format!("key {key} is missing"),
        }));
        (format!("{}.{}", self.section, self.name), parts.join("; "))
    }
}

fn reply(call: &Call) -> Option<Reply> {
    let response = call.response()?;
    let grpc_status = response.text("grpc-status").and_then(|status| status.parse().ok());
    Some(Reply { status: response.status(), grpc_status, reason: response.reason().unwrap_or_default().into() })
}

fn changes(before: &Headers, after: &Headers) -> BTreeMap<String, Option<String>> {
    let names = before.iter().chain(after.iter()).map(|(name, _)| String::from_utf8_lossy(name).into_owned());
    let changed = names.filter(|name| !before.get_all(name).eq(after.get_all(name)));
    changed.map(|name| (name.clone(), after.get(&name).map(|value| String::from_utf8_lossy(value).into()))).collect()
}
