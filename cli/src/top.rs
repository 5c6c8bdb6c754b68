//! `seawall top`: a live view over Envoys' admin stats.
//!
//! It only redraws the screen, and changes no terminal mode, so that Ctrl-C has nothing to undo.

mod fleet;
mod scrape;
mod view;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use terminal_size::{Height, Width, terminal_size};
use ureq::Agent;

use self::fleet::Fleet;
use self::scrape::Sample;
use crate::Outcome;
use crate::http::{Endpoint, Tls};
use crate::terminal::Painter;

const HOME: &str = "\x1b[H";
const CLEAR_LINE_END: &str = "\x1b[K";
const CLEAR_BELOW: &str = "\x1b[J";
const CLEAR_SCREEN: &str = "\x1b[2J";

#[derive(clap::Args)]
pub struct Arguments {
    /// Envoys' admin addresses, such as localhost:9901
    #[arg(required = true, value_name = "ADMIN_URL", num_args = 1..=256, value_parser = Endpoint::parse)]
    admins: Vec<Endpoint>,
    /// The time between views
    #[arg(long, short, default_value = "2s", value_parser = interval)]
    interval: Duration,
    /// Print one view and exit, with 1 if an Envoy did not answer
    #[arg(long)]
    once: bool,
    /// Print each view as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tls: Tls,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let interval = Duration::from_nanos(text.parse::<seawall_core::Duration>()?.as_nanos());
    (interval >= Duration::from_millis(100)).then_some(interval).ok_or("too short; use 100ms or more")
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Outcome {
    let painter = Painter::of(&io::stdout());
    let is_live = io::stdout().is_terminal() && !arguments.once && !arguments.json;
    let agent = arguments.tls.agent()?;
    let mut due = Instant::now();
    let mut earlier = scrape_all(&agent, &arguments.admins);
    if is_live {
        write!(out, "{CLEAR_SCREEN}")?;
        draw(out, &Fleet::between(&arguments.admins, &earlier, &earlier), painter)?;
    }
    loop {
        due = (due + arguments.interval).max(Instant::now());
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        let later = scrape_all(&agent, &arguments.admins);
        let fleet = Fleet::between(&arguments.admins, &earlier, &later);
        if arguments.json {
            writeln!(out, "{}", serde_json::to_string(&fleet)?)?;
        } else if is_live {
            draw(out, &fleet, painter)?;
        } else {
            writeln!(out, "{}\n", view::lines(&fleet, usize::MAX, usize::MAX, painter).join("\n"))?;
        }
        if arguments.once {
            return Ok(ExitCode::from(u8::from(later.iter().any(Result::is_err))));
        }
        earlier = later;
    }
}

/// All at once, so that a slow Envoy delays the view only by its own timeout.
fn scrape_all(agent: &Agent, admins: &[Endpoint]) -> Vec<Result<Sample, String>> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = admins.iter().map(|admin| scope.spawn(|| Sample::take(agent, admin))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or(Err("could not be read".into()))).collect()
    })
}

fn draw(out: &mut dyn Write, fleet: &Fleet, painter: Painter) -> io::Result<()> {
    let (Width(width), Height(height)) = terminal_size().unwrap_or((Width(80), Height(24)));
    // Filling the last column or row would wrap or scroll.
    let lines = view::lines(fleet, width.saturating_sub(1).into(), height.saturating_sub(1).into(), painter);
    let screen: String = lines.iter().map(|line| format!("{line}{CLEAR_LINE_END}\n")).collect();
    write!(out, "{HOME}{screen}{CLEAR_BELOW}")?;
    out.flush()
}
