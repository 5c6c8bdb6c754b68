//! What `top` shows, and what it drops first when the screen is short.

use std::cmp::Reverse;

use seawall_core::Reason;

use super::fleet::{Fleet, Metrics, Proxy, Rule, Switches, Traffic};
use crate::table::Align::{Left, Right};
use crate::table::{Row, Span, layout, paint};
use crate::terminal::Colour::{Bold, Faint, Green, Plain, Red, Yellow};
use crate::terminal::{Colour, Painter};

/// Stands for the rule in the metrics of a whole section.
const NO_RULE: &str = "_";
/// A shorter window goes without blank lines, and lines that say "none".
const ROOMY_HEIGHT: usize = 20;

pub fn lines(fleet: &Fleet, width: usize, height: usize, painter: Painter) -> Vec<String> {
    let mut rows = proxy_table(fleet, height / 4);
    rows.push(Row::new());
    rows.extend(summary(fleet));
    rows.push(Row::new());
    if height < ROOMY_HEIGHT {
        rows.retain(|row| row.get(1).is_some_and(|(_, text)| text != "none") || row.len() == 1);
    }
    let rules: Vec<Row> = fleet.rules.iter().filter(|rule| rule.rule != NO_RULE).map(rule_row).collect();
    if !rules.is_empty() {
        let (rules, more) = most_pressing(rules, height.saturating_sub(rows.len() + 1), "rules");
        rows.extend(layout(&[("RULE", Left), ("REQ/S", Right), ("STATE, AND OUTCOMES A SECOND", Left)], rules));
        rows.extend(more);
    } else if fleet.proxies.iter().any(|proxy| proxy.error.is_none()) {
        rows.push(vec![(Yellow, "No Seawall rules in these stats; is the plugin loaded?".into())]);
    }
    rows.iter().take(height).map(|row| paint(row, width, painter)).collect()
}

/// Keeps the rows in trouble and then the busy ones, in their own order, and says how many went.
fn most_pressing(rows: Vec<Row>, room: usize, noun: &str) -> (Vec<Row>, Option<Row>) {
    if rows.len() <= room {
        return (rows, None);
    }
    let urgency = |row: &Row| [Red, Yellow].map(|colour| row.iter().any(|span| span.0 == colour));
    let mut ranked: Vec<(usize, Row)> = rows.into_iter().enumerate().collect();
    ranked.sort_by_key(|(_, row)| (Reverse(urgency(row)), row[0].0 == Faint));
    let dropped = ranked.split_off(room.saturating_sub(1)).len();
    ranked.sort_by_key(|(place, _)| *place);
    let more = vec![(Faint, format!("and {dropped} more {noun}; --once prints all"))];
    (ranked.into_iter().map(|(_, row)| row).collect(), Some(more))
}

fn proxy_table(fleet: &Fleet, room: usize) -> Vec<Row> {
    let row = |Proxy { admin, error, traffic }: &Proxy| match error {
        None => traffic_row((Plain, admin.clone()), traffic),
        Some(error) => [(Red, admin.as_str()), (Plain, "-"), (Plain, "-"), (Plain, "-"), (Red, error)]
            .map(|(colour, text)| (colour, text.into()))
            .into(),
    };
    let (mut rows, more) = most_pressing(fleet.proxies.iter().map(row).collect(), room.max(2), "Envoys");
    if fleet.proxies.len() > 1 {
        let answering = fleet.proxies.iter().filter(|proxy| proxy.error.is_none()).count();
        rows.insert(0, traffic_row((Bold, format!("all ({answering} of {})", fleet.proxies.len())), &fleet.total));
    }
    let mut rows = layout(&[("ENVOY", Left), ("REQ/S", Right), ("AVAILABLE", Right), ("P99", Right), ("", Left)], rows);
    rows.extend(more);
    rows
}

fn traffic_row(name: Span, traffic: &Traffic) -> Row {
    let availability = traffic.availability.map_or((Plain, "-".into()), |share| {
        let colour = if share >= 0.999 {
            Green
        } else if share >= 0.99 {
            Yellow
        } else {
            Red
        };
        // Rounded down, so that 100% means that nothing failed.
        (colour, format!("{:.2}%", (share * 10_000.0).floor() / 100.0))
    });
    let p99 = traffic.p99_ms.map_or("-".into(), milliseconds);
    vec![name, (Plain, number(traffic.responses_per_second)), availability, (Plain, p99)]
}

fn summary(fleet: &Fleet) -> Vec<Row> {
    let line = |label: &str, spans: Vec<Span>| {
        let spans = if spans.is_empty() { vec![(Plain, "none".into())] } else { spans };
        std::iter::once((Faint, format!("{label:9}"))).chain(spans).collect::<Row>()
    };
    let replies = |is_refusal| {
        let chosen = fleet.replies.iter().filter(|(name, _)| {
            Reason::from_name(name.as_bytes()).is_some_and(|reason| reason.is_refusal() == is_refusal)
        });
        chosen.map(|(name, rate)| (outcome_colour(name), format!("{name} {}/s", number(*rate)))).collect()
    };
    let mut rows = vec![line("Refused", replies(true)), line("Degraded", replies(false))];
    rows.extend(fleet.rules.iter().any(|rule| rule.filter == "canary").then(|| line("Lanes", lanes(fleet))));
    rows.extend(switches(fleet).map(|spans| line("Switches", spans)));
    let troubles = fleet.plugin.per_second.iter().filter(|(_, rate)| **rate > 0.0);
    let mut plugin: Vec<Span> = troubles.map(|(name, rate)| (Red, format!("{name} {}/s", number(*rate)))).collect();
    plugin.extend(fleet.plugin.sum("memory_bytes").map(|bytes| (Plain, format!("memory {}", size(bytes)))));
    rows.push(line("Plugin", plugin));
    rows
}

fn lanes(fleet: &Fleet) -> Vec<Span> {
    let Some(Rule { metrics, .. }) = fleet.rules.iter().find(|rule| rule.filter == "canary" && rule.rule == NO_RULE)
    else {
        return Vec::new();
    };
    let span = |(lane, rate): (&str, f64)| {
        let errors = metrics.rate(&format!("lane_errors.lane.{lane}"));
        let mut parts = vec![format!("{lane} {}/s", number(rate))];
        parts.extend((errors > 0.0).then(|| format!("{}% errors", number((100.0 * errors / rate).min(100.0)))));
        let p99 = metrics.p99.get(&format!("lane_latency_ms.lane.{lane}"));
        parts.extend(p99.map(|&p99| format!("p99 {}", milliseconds(p99))));
        (if errors > 0.0 { Yellow } else { Plain }, parts.join(", "))
    };
    metrics.rates("lane_requests.lane").map(span).collect()
}

/// Nothing, unless some Envoy follows live switches.
fn switches(fleet: &Fleet) -> Option<Vec<Span>> {
    let Switches { in_force, invalid, following, cut_off } = &fleet.switches;
    let span = |(name, count): (&String, &usize)| {
        (Yellow, if count < following { format!("{name} (on {count} of {following})") } else { name.clone() })
    };
    let mut spans = Vec::new();
    spans.extend((*cut_off > 0).then(|| (Red, format!("NO ETCD on {cut_off} of {following}"))));
    spans.extend((*invalid > 0).then(|| (Red, format!("{invalid} INVALID"))));
    spans.extend((!spans.is_empty() && !in_force.is_empty()).then(|| (Faint, "in force:".into())));
    spans.extend(in_force.iter().map(span));
    (*following > 0).then_some(spans)
}

fn rule_row(Rule { filter, rule, metrics }: &Rule) -> Row {
    let enforced = metrics.rates("requests.outcome").map(|(name, rate)| (outcome_colour(name), name.to_owned(), rate));
    let shadow = metrics.rates("shadow_requests.outcome").map(|(name, rate)| (Faint, format!("shadow {name}"), rate));
    let mut outcomes: Vec<_> = enforced.chain(shadow).collect();
    outcomes.sort_by_key(|(colour, ..)| Reverse([Red, Yellow].map(|wanted| *colour == wanted)));
    let total = outcomes.iter().fold(0.0, |total, (.., rate)| total + rate);
    let mut row = vec![(if total > 0.0 { Plain } else { Faint }, format!("{filter}.{rule}")), (Plain, number(total))];
    row.extend(state(metrics));
    row.extend(outcomes.into_iter().map(|(colour, name, rate)| (colour, format!("{name} {}", number(rate)))));
    row
}

/// What a rule's gauges say. Levels are summed over the Envoys.
fn state(metrics: &Metrics) -> Vec<Span> {
    let mut spans = breakers(metrics);
    if let Some(limit) = metrics.sum("concurrency_limit") {
        let queue = metrics.sum("queue_length").unwrap_or(0);
        // An Envoy whose service is healthy sets no limit, and shows 0.
        let is_limited = metrics.gauges["concurrency_limit"].iter().all(|&limit| limit > 0);
        let limit = if is_limited { limit.to_string() } else { "unlimited".into() };
        spans.push((Plain, format!("slots {}/{limit}", metrics.sum("in_flight").unwrap_or(0))));
        spans.push((if queue > 0 { Yellow } else { Plain }, format!("queue {queue}")));
    }
    let longest = metrics.gauges.get("timeout_ms").and_then(|timeouts| timeouts.iter().max());
    spans.extend(longest.map(|&timeout| (Plain, format!("timeout {}", milliseconds(timeout as f64)))));
    spans.extend(metrics.sum("stored_bytes").map(|bytes| (Plain, format!("stored {}", size(bytes)))));
    spans.extend(metrics.raised("withdrawn.lane").map(|(lane, _)| (Red, format!("WITHDRAWN {lane}"))));
    spans.extend(metrics.raised("switched.field").map(|(field, _)| (Yellow, format!("SWITCHED {field}"))));
    spans.extend(metrics.rates("table_full.action").next().map(|_| (Red, "TABLE FULL".into())));
    spans.extend((metrics.rate("shed.priority.critical") > 0.0).then(|| (Red, "SHEDDING CRITICAL".into())));
    spans
}

fn breakers(metrics: &Metrics) -> Vec<Span> {
    let Some(states) = metrics.gauges.get("state") else { return Vec::new() };
    let span = |(state, name): (u64, &str)| {
        // A forced state shows in `state` alone, and not among the tripped breakers.
        let envoys = states.iter().filter(|&&shown| shown == state).count() as u64;
        let count = metrics.sum(&format!("breakers.state.{name}")).unwrap_or(0).max(envoys);
        let text = name.to_uppercase() + &if count > 1 { format!(" x{count}") } else { String::new() };
        (envoys > 0 || (count > 0 && states.iter().any(|&shown| shown > 0)))
            .then_some((if name == "open" { Red } else { Yellow }, text))
    };
    let spans: Vec<Span> = [(2, "open"), (1, "half_open"), (3, "throttling")].into_iter().filter_map(span).collect();
    if spans.is_empty() { vec![(Green, "closed".into())] } else { spans }
}

fn outcome_colour(outcome: &str) -> Colour {
    match Reason::from_name(outcome.as_bytes()) {
        Some(Reason::RateLimited | Reason::Denied | Reason::Stale | Reason::Fallback) => Yellow,
        Some(_) => Red,
        None => Plain,
    }
}

fn number(value: f64) -> String {
    match value {
        _ if value >= 100_000.0 => format!("{:.0}k", value / 1_000.0),
        _ if value >= 10.0 || value == 0.0 => format!("{value:.0}"),
        _ => format!("{value:.1}"),
    }
}

fn milliseconds(count: f64) -> String {
    match count {
        ..1.0 => "<1ms".into(),
        ..1_000.0 => format!("{count:.0}ms"),
        _ => format!("{:.1}s", count / 1_000.0),
    }
}

fn size(bytes: u64) -> String {
    if bytes < 1 << 20 {
        format!("{}KiB", bytes.div_ceil(1 << 10))
    } else {
        format!("{:.1}MiB", bytes as f64 / f64::from(1 << 20))
    }
}
