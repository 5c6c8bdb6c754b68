//! What a healthy request costs in hostcalls, and what more workers on one hot key add to that.
//!
//! The real filters run on the simulated proxy, which records each request's calls. [`replay`] then
//! races those calls on a timeline.

#![allow(clippy::arithmetic_side_effects, clippy::disallowed_methods, clippy::indexing_slicing)]

mod replay;

use seawall_all::FILTERS;
use seawall_core::Duration;
use seawall_sim::{Hostcall, Proxy, Request, Response};

const HEADINGS: [&str; 7] =
    ["Workers", "Hostcalls", "Shared reads", "Writes", "CAS retries", "Most in one update", "Scaling"];
const WORKERS: [usize; 4] = [1, 2, 8, 32];
const WARM_UP: usize = 2_000;
const REQUESTS: usize = 8_000;

const CANARY: &str =
    r#""canary": {"rules": [{"name": "a", "lane": "canary", "percent": 10, "key": "header.x-user-id"}]}"#;
const RATE_LIMIT: &str =
    r#""rate_limit": {"rules": [{"name": "a", "key": "header.x-user-id", "limit": 100000000, "per": "1s"}]}"#;
const DEADLINE: &str = r#""deadline": {"rules": [{"name": "a", "timeout": "2s", "retry_budget": {}}]}"#;
const DEGRADE: &str = r#""degrade": {"rules": [{"name": "a", "audience": "everyone"}]}"#;
const CIRCUIT_BREAKER: &str = r#""circuit_breaker": {"rules": [{"name": "a"}]}"#;
const LOAD_SHED: &str = r#""load_shed": {"rules": [{"name": "a"}]}"#;

const ROWS: [(&str, &[&str]); 8] = [
    ("canary", &[CANARY]),
    ("rate-limit", &[RATE_LIMIT]),
    ("deadline", &[DEADLINE]),
    ("degrade", &[DEGRADE]),
    ("circuit-breaker", &[CIRCUIT_BREAKER]),
    ("load-shed", &[LOAD_SHED]),
    ("bundle of five", &[CANARY, RATE_LIMIT, DEGRADE, CIRCUIT_BREAKER, LOAD_SHED]),
    ("bundle with deadline", &[CANARY, RATE_LIMIT, DEADLINE, DEGRADE, CIRCUIT_BREAKER, LOAD_SHED]),
];

fn main() {
    println!("Per request, with every worker saturated by one user on one URL. The calls are counted; the races are");
    println!("modelled. Scaling is each worker's throughput as a share of a lone worker's.\n");
    print_row("", HEADINGS.map(String::from));
    println!("|{:-<22}|{}", "", HEADINGS.map(|heading| format!("{:->1$}|", ":", heading.len() + 2)).concat());
    for (name, sections) in ROWS {
        let mut alone = None;
        for workers in WORKERS {
            let totals = replay::race(&record(sections, workers));
            let each = |total: u64| format!("{:.2}", total as f64 / REQUESTS as f64);
            let scaling = *alone.get_or_insert(totals.busy_nanos) as f64 / totals.busy_nanos as f64;
            let figures = [
                workers.to_string(),
                each(totals.hostcalls),
                each(totals.reads),
                each(totals.writes),
                each(totals.retries),
                totals.most_retries.to_string(),
                format!("{:.0}%", 100.0 * scaling),
            ];
            print_row(name, figures);
        }
    }
}

fn print_row(name: &str, figures: [String; HEADINGS.len()]) {
    let cells = figures.iter().zip(HEADINGS).map(|(figure, heading)| format!(" {figure:>0$} |", heading.len()));
    println!("| {name:<20} |{}", cells.collect::<String>());
}

/// For each worker, the calls of each request and each response in turn.
fn record(sections: &[&str], workers: usize) -> Vec<Vec<Vec<Hostcall>>> {
    let proxy = Proxy::start(FILTERS, format!("{{{}}}", sections.join(",")), workers);
    let exchange = |worker| {
        let (call, request) = proxy.record(|| proxy.send_to(worker, Request::get("/").header("x-user-id", "ada")));
        let ((), response) = proxy.record(|| call.respond(Response::new(200).body("hello")));
        assert!(call.response().is_some_and(|response| response.reason().is_none()), "a request was refused");
        // Work on a timer belongs to the requests that caused it.
        let gap = Duration::from_nanos(replay::PROXY_NANOS / workers as u64);
        let ((), timers) = proxy.record(|| proxy.advance(gap));
        [request, [response, timers].concat()]
    };
    (0..WARM_UP).for_each(|index| drop(exchange(index % workers)));
    let mut traces = vec![Vec::new(); workers];
    (0..REQUESTS).for_each(|index| traces[index % workers].extend(exchange(index % workers)));
    traces
}
