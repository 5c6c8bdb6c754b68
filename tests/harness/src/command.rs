//! Runs the built `seawall` command.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::process::Folder;

/// How a run of the command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// Runs the command that cargo last built, with no environment. Leading arguments such as
/// `SEAWALL_PREFIX=/a` are variables, as in a shell. The file `-` reads `input`.
pub async fn seawall(arguments: &[&str], input: &str) -> Ran {
    let test = std::env::current_exe().expect("the test's own path");
    let program = test.ancestors().nth(2).expect("tests are in the profile's deps/").join("seawall");
    let folder = Folder::new();
    let input = std::fs::File::open(folder.write("input", input)).expect("just written");
    let (variables, arguments) = arguments.split_at(arguments.iter().take_while(|word| word.contains('=')).count());
    let mut command = Command::new(program);
    command.env_clear().envs(variables.iter().filter_map(|word| word.split_once('=')));
    command.args(arguments).stdin(Stdio::from(input));
    // The test's upstreams share this thread.
    let output = tokio::task::spawn_blocking(move || command.output()).await.expect("the thread ran");
    let output = output.unwrap_or_else(|error| panic!("{error}: run `cargo build -p seawall`"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code().expect("no signal"), out: text(&output.stdout), err: text(&output.stderr) }
}
