//! `make demo`, and with the argument `serve`, `make run`.

mod show;
mod tour;

use seawall_harness::Example;

const THINGS_TO_TRY: &str = "\
Envoy is running envoy-configs/demo.yaml. Ctrl-C stops it. In another terminal, try:

  # The shop, through Seawall
  curl -i localhost:10000/catalog

  # Rate limit: 20 pass, then 429
  curl -s -o /dev/null -w '%{http_code} ' -H 'x-user-id: mallory' 'localhost:10000/?[1-30]'

  # Load shedding: 30 slow reports at once, with room for four
  seq 30 | xargs -P 30 -I N curl -s -o /dev/null -w '%{http_code} ' -H 'x-user-id: N' localhost:10000/report

  # Break the shop: the catalog is served stale, and five failures open the breaker
  curl -X POST localhost:10001/break
  curl -i localhost:10000/catalog
  curl -w '\\n' 'localhost:10000/orders?[1-7]'
  curl -X POST localhost:10001/heal

  # Canary: alice gets v2, bob gets v1
  curl -H 'x-user-id: alice' localhost:10000
  curl -H 'x-user-id: bob' localhost:10000

  # Metrics
  curl -s 'localhost:9901/stats?filter=wasmcustom&usedonly'";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("serve") => serve().await,
        _ => tour::run().await,
    }
}

async fn serve() {
    let _shop = Example::new("demo-service.yaml").keep_ports().start().await;
    let _envoy = Example::new("demo.yaml").keep_ports().start().await;
    println!("{THINGS_TO_TRY}");
    std::future::pending().await
}
