//! `seawall explain`: sends one request through the filters, on a proxy that has just started.

mod request;
mod story;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use self::request::RequestArguments;
use self::story::Story;
use crate::Outcome;
use crate::check::Checked;
use crate::plugins::Host;
use crate::terminal::Painter;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file that `seawall check` takes; - is standard input
    file: PathBuf,
    #[command(flatten)]
    request: RequestArguments,
    /// Whose YAML rules to read a bare document by
    #[arg(long = "for", value_enum, default_value = "envoy")]
    host: Host,
    /// Print JSON: a list, with an item for each chain of plugins in the file
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Outcome {
    let Some(found) = Checked::for_use(&arguments.file, arguments.host)? else { return Ok(ExitCode::FAILURE) };
    let tell = |chain| Story::of(chain, &arguments.request);
    let stories = found.chains.iter().map(tell).collect::<Result<Vec<_>, _>>()?;
    if arguments.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&stories)?)?;
    } else {
        let shown: Vec<_> =
            stories.iter().map(|story| story.show(stories.len() > 1, Painter::of(&io::stdout()))).collect();
        write!(out, "{}", shown.join("\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}
