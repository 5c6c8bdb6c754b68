//! A service stops answering without closing its connections, and later recovers.

use std::time::Duration;

use seawall_drills::{Call, Chart, Load, Samples};
use seawall_harness::{Config, Reply, Request, Table, Upstream};

const DEFAULTS: &str = "circuit_breaker: { rules: [{ name: all }] }";
const BY_COUNT: &str = "circuit_breaker: { rules: [{ name: all, window_calls: 100 }] }";

const RATE: f64 = 100.0;
/// Long enough to fill the default window with successes, as a real service would have.
const BEFORE: f64 = 10.0;
const HANG: f64 = 72.0;
const AFTER: f64 = 8.0;

pub async fn run() {
    println!("Callers send {RATE} requests a second, and the route times out after 1 s.");
    println!("The service hangs for {HANG} s. The breakers stay open for 5 s.\n");

    // Side by side, since they mostly wait.
    let (plain, defaults, by_count) =
        tokio::join!(hang(Config::plain()), hang(Config::modules(DEFAULTS)), hang(Config::modules(BY_COUNT)));

    let mut table = Table::new([
        "",
        "Calls that reach it",
        "Share of plain Envoy's",
        "In the first 20 s",
        "Median latency",
        "First refusal after",
        "All served after recovery",
    ]);
    let mut chart = Chart::new("Calls that reach a service that hangs", "Calls a second");
    let baseline = plain.1;
    // A breaker's cost is nearly all in the time that it takes to open, so a short outage fares worse.
    let sent_early =
        |run: &Samples| run.between(BEFORE, BEFORE + 20.0).filter(|sample| sample.reason.is_none()).count();
    let early_baseline = sent_early(&plain.0);
    for (name, (run, reached)) in
        [("Plain Envoy", plain), ("Seawall, defaults", defaults), ("Seawall, window_calls: 100", by_count)]
    {
        let during = run.phase("hang");
        let first_refusal = during.iter().find(|sample| sample.reason.is_some()).map(|sample| sample.at - BEFORE);
        let last_unserved = run.iter().filter(|sample| !sample.is_served()).last().map_or(0.0, |sample| sample.at);
        table.row([
            name.into(),
            reached.to_string(),
            format!("{:.1}%", 100.0 * reached as f64 / baseline as f64),
            format!("{:.1}%", 100.0 * sent_early(&run) as f64 / early_baseline as f64),
            format!("{:.1} ms", during.latency_ms(50.0)),
            first_refusal.map_or("never".into(), |seconds| format!("{seconds:.1} s")),
            format!("{:.1} s", (last_unserved - BEFORE - HANG).max(0.0)),
        ]);
        chart.line(name, run.filter(|sample| sample.reason.is_none()).over_time(1.0, Samples::per_second));
        chart.phases(&run);
    }
    println!("{table}");
    chart.save("hang");
}

/// Also gives how many calls reached the service while it hung.
async fn hang(config: Config) -> (Samples, usize) {
    let service = Upstream::start(Reply::ok()).await;
    let envoy = config.upstream(&service).route_timeout("1s").workers(2).without_access_log().start().await;
    let load = Load::new(Duration::from_secs(5))
        .phase("before", BEFORE, RATE)
        .phase("hang", HANG, RATE)
        .phase("after", AFTER, RATE);
    let mut counts = Vec::new();
    let on_phase = async |phase: &str| {
        counts.push(service.count());
        service.set(if phase == "hang" { Reply::hang() } else { Reply::ok().body("ok") });
    };
    let samples = load.run(&envoy, |_, _| Call::new(Request::get("/")), on_phase).await;
    (samples, counts[2] - counts[1])
}
