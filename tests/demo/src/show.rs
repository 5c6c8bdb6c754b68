//! Prints what callers got.

use seawall_harness::{Response, Tally};

pub fn heading(text: &str) {
    println!("\n{text}\n");
}

pub fn response(caller: &str, response: &Response) {
    println!("  {caller:<28}       {}", outcome(response));
}

/// One line for each kind of response.
pub fn tally(callers: &str, tally: &Tally) {
    let mut label = callers;
    for (outcome, count) in tally.by(outcome) {
        println!("  {label:<28} {count:>3} × {outcome}");
        label = "";
    }
}

pub fn note(text: &str) {
    println!("  {text}");
}

/// The status, Seawall's reason if it made the response, and the body unless it is a refusal's.
fn outcome(response: &Response) -> String {
    let (status, body) = (response.status, response.text());
    match response.reason() {
        None => format!("{status} {}", body.trim()),
        Some(reason) if status == 200 => format!("{status} {} [{reason}]", body.trim()),
        Some(reason) => format!("{status} [{reason}]"),
    }
}
