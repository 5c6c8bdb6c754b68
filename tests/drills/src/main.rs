//! Runs failure scenarios against real Envoy. Each prints a table and draws a chart in `docs/`.
//!
//! To add one, write a file in `drills/` and list it in `drills.rs`. `ONLY=flood` picks by name.

mod drills;

use seawall_harness::is_selected;

#[tokio::main]
async fn main() {
    let (selected, others): (Vec<_>, Vec<_>) = drills::all().into_iter().partition(|drill| is_selected(drill.name));
    if selected.is_empty() {
        let names: Vec<_> = others.iter().map(|drill| drill.name).collect();
        eprintln!("ONLY selects nothing. The drills are: {}", names.join(", "));
        std::process::exit(2);
    }
    for drill in selected {
        println!("## {}\n", drill.name);
        drill.run.await;
    }
}
