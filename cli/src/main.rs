//! The `seawall` command. It runs the filters' own code on a simulated proxy, so it cannot
//! disagree with them.

#![forbid(unsafe_code)]

mod check;
mod explain;
mod finding;
mod http;
mod plugins;
mod render;
mod schema;
mod source;
mod switch;
mod table;
mod terminal;
mod top;
mod tree;

use std::error::Error;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

/// An error is a failure to do the job at all, and exits with 2.
type Outcome = Result<ExitCode, Box<dyn Error>>;

/// Checks, explains, renders, watches and switches Seawall configurations.
#[derive(Parser)]
#[command(name = "seawall", version)]
enum Command {
    /// Validate documents, bare or inside Envoy, Istio and Envoy Gateway files
    Check(check::Arguments),
    /// Show which rules take a request, and with what key, lane, priority and deadline
    Explain(explain::Arguments),
    /// Wrap a document for Envoy, Istio or Envoy Gateway
    Render(render::Arguments),
    /// Watch one or many Envoys
    Top(top::Arguments),
    /// List, set and clear live switches in etcd
    Switch(switch::Arguments),
    /// Print the JSON Schema of a document, for editors
    Schema,
}

fn main() -> ExitCode {
    let out: &mut dyn Write = &mut io::stdout().lock();
    let outcome = match Command::parse() {
        Command::Check(arguments) => check::run(&arguments, out),
        Command::Explain(arguments) => explain::run(&arguments, out),
        Command::Render(arguments) => render::run(&arguments, out),
        Command::Top(arguments) => top::run(&arguments, out),
        Command::Switch(arguments) => switch::run(&arguments, out),
        Command::Schema => schema::run(out),
    };
    outcome.unwrap_or_else(|error| {
        // A reader such as `head` that has seen enough needs no message.
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) {
            eprintln!("seawall: {}", terminal::printable(&error.to_string()));
        }
        ExitCode::from(2)
    })
}
