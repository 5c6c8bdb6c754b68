//! `seawall switch`: lists, sets and clears the live switches in etcd.

mod etcd;
mod judge;
mod listing;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::SystemTime;

use seawall_core::config::closest;
use seawall_core::fleet::key_prefix;
use seawall_core::switches::{FOLDER, LONGEST_NAME, MOST_SWITCHES, Record, Switch, Target};
use seawall_core::{Duration, UnixTime};
use serde_json::json;

use self::etcd::{Entry, Folder};
use self::listing::Listed;
use crate::Outcome;
use crate::check::Checked;
use crate::http::{Endpoint, Tls};
use crate::plugins::{Found, Host, Plugin};
use crate::terminal::{Painter, printable};

/// How long an expired switch stays in etcd: for `list` to show, and for proxies whose clocks are behind.
const GRACE: Duration = Duration::from_secs(600);
const LONGEST_LIFE: Duration = Duration::from_secs(365 * 86_400);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// The client URLs of etcd's members, tried in turn
    #[arg(long, global = true, env = "SEAWALL_ETCD", hide_env_values = true)]
    #[arg(value_name = "URL", value_delimiter = ',', value_parser = Endpoint::parse)]
    etcd: Vec<Endpoint>,
    /// The proxies' `fleet.etcd.prefix` [default: from --config]
    #[arg(long, global = true, env = "SEAWALL_PREFIX")]
    prefix: Option<String>,
    /// The proxies' configuration, against which switches are checked
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// An etcd user
    #[arg(long, global = true, env = "SEAWALL_ETCD_USER", hide_env_values = true, value_name = "NAME:PASSWORD")]
    user: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    tls: Tls,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show every switch, and whether it is active, expired or invalid
    List,
    /// Override one field of a rule, or turn on a plan
    Set {
        /// SECTION.RULE.FIELD, such as circuit_breaker.legacy.force, or plans.NAME
        name: String,
        /// The field's new value; a plan takes none
        #[arg(allow_negative_numbers = true)]
        value: Option<String>,
        /// How long it lasts, such as 30m [default: until it is cleared]
        #[arg(long = "for", value_name = "DURATION", value_parser = lifetime)]
        lifetime: Option<Duration>,
    },
    /// Go back to what the configuration says
    Clear {
        #[arg(value_name = "NAME", required_unless_present = "all")]
        names: Vec<String>,
        /// Clear every switch under the prefix
        #[arg(long, conflicts_with = "names")]
        all: bool,
    },
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let lifetime: Duration = text.parse()?;
    (Duration::from_secs(1)..=LONGEST_LIFE).contains(&lifetime).then_some(lifetime).ok_or("use 1s to 365d")
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Outcome {
    let read = |path| Checked::for_use(path, Host::Envoy);
    let Some(found) = arguments.config.as_deref().map_or(Ok(Some(Found::default())), read)? else {
        return Ok(ExitCode::FAILURE);
    };
    let (prefix, plugins) = arguments.choose_prefix(&found)?;
    let folder = arguments.connect(&prefix)?;
    let entries = folder.entries()?;
    let now = UnixTime::ZERO + Duration::from_millis(SystemTime::UNIX_EPOCH.elapsed()?.as_millis().try_into()?);
    let board = Board { prefix, folder, entries, plugins, now, is_json: arguments.json };
    match &arguments.action {
        Action::List => board.list(out),
        Action::Set { name, value, lifetime } => board.set(name, value.clone(), *lifetime, out),
        Action::Clear { names, all } => board.clear(names, *all, out),
    }
}

impl Arguments {
    /// The prefix, and the plugins that follow it.
    fn choose_prefix<'a>(&self, found: &'a Found) -> Result<(String, Vec<&'a Plugin>), String> {
        let folder_of = |plugin: &Plugin| Some(key_prefix(plugin.document.text_at("fleet.etcd.prefix")?, FOLDER));
        let mut folders: Vec<String> = found.plugins().filter_map(folder_of).collect();
        folders.sort();
        folders.dedup();
        let given = self.prefix.as_deref().filter(|prefix| !prefix.is_empty());
        let folder = match (given.map(|prefix| key_prefix(prefix, FOLDER)), &folders[..]) {
            (_, []) if self.config.is_some() => Err("the configuration follows no switches; add `fleet.etcd`".into()),
            (Some(given), [_, ..]) if !folders.contains(&given) => {
                Err(format!("the configuration reads {}, not {given}; correct the prefix", folders.join(" and ")))
            }
            (Some(given), _) => Ok(given),
            (None, [only]) => Ok(only.clone()),
            (None, []) => Err("no prefix; give --prefix or --config, or set SEAWALL_PREFIX".into()),
            (None, _) => Err(format!("the configuration reads {}; choose one with --prefix", folders.join(" and "))),
        }?;
        let plugins = found.plugins().filter(|plugin| folder_of(plugin).as_ref() == Some(&folder)).collect();
        Ok((folder, plugins))
    }

    fn connect(&self, prefix: &str) -> Result<Folder, String> {
        if self.etcd.is_empty() {
            return Err("no etcd; give --etcd or set SEAWALL_ETCD, such as http://localhost:2379".into());
        }
        let mut folder = Folder::new(self.tls.agent()?, self.etcd.clone(), prefix.into());
        if let Some(user) = &self.user {
            let (name, password) = user.split_once(':').ok_or("--user has no password; write NAME:PASSWORD")?;
            folder.log_in(name, password)?;
        }
        Ok(folder)
    }
}

/// The switches as they stand.
struct Board<'a> {
    prefix: String,
    folder: Folder,
    entries: Vec<Entry>,
    plugins: Vec<&'a Plugin>,
    now: UnixTime,
    is_json: bool,
}

impl Board<'_> {
    fn live(&self, entry: &Entry) -> Option<Switch> {
        Switch::read(&entry.name, &entry.value, self.now)
    }

    fn list(&self, out: &mut dyn Write) -> Outcome {
        let read = self.entries.iter().take(MOST_SWITCHES).filter_map(|entry| self.live(entry));
        let mut problems = judge::problems(&read.collect::<Vec<_>>(), &self.plugins);
        let listed = |(index, entry): (usize, &Entry)| {
            let unread = || format!("proxies read only the first {MOST_SWITCHES}; clear some");
            let problem = problems.remove(&shown(entry)).or((index >= MOST_SWITCHES).then(unread));
            Listed::new(shown(entry), Record::decode(&entry.value).ok(), problem, self.now)
        };
        let listed: Vec<Listed> = self.entries.iter().enumerate().map(listed).collect();
        if self.is_json {
            writeln!(out, "{}", serde_json::to_string_pretty(&listed)?)?;
        } else if listed.is_empty() {
            writeln!(out, "no switches under {}", printable(&self.prefix))?;
        } else {
            write!(out, "{}", listing::table(&listed, self.now, Painter::of(&io::stdout())))?;
            self.say_if_unchecked();
        }
        Ok(ExitCode::SUCCESS)
    }

    fn set(&self, name: &str, value: Option<String>, lifetime: Option<Duration>, out: &mut dyn Write) -> Outcome {
        let record = Record::new(value, lifetime.map(|lifetime| (self.now + lifetime - UnixTime::ZERO).as_millis()));
        if let Err(problem) = self.admit(name, &record) {
            eprintln!("seawall: {}", printable(&format!("{name} was not set: {problem}")));
            return Ok(ExitCode::FAILURE);
        }
        // They count toward the number that a proxy reads.
        for expired in self.entries.iter().filter(|entry| self.live(entry).is_none()) {
            self.folder.delete_unless_changed(expired)?;
        }
        self.folder.put(name.as_bytes(), &record.encode(), lifetime.map(|lifetime| lifetime + GRACE))?;
        let listed = Listed::new(name.into(), Some(record), None, self.now);
        if self.is_json {
            writeln!(out, "{}", serde_json::to_string_pretty(&listed)?)?;
        } else {
            write!(out, "{}", listing::table(&[listed], self.now, Painter::of(&io::stdout())))?;
        }
        self.say_if_unchecked();
        Ok(ExitCode::SUCCESS)
    }

    fn say_if_unchecked(&self) {
        if self.plugins.is_empty() {
            eprintln!("seawall: not checked against a configuration; `seawall top` shows what the proxies took");
        }
    }

    /// A new switch must be valid beside the others, and leave them valid.
    fn admit(&self, name: &str, record: &Record) -> Result<(), String> {
        if matches!(name.parse(), Ok(Target::Plan(_))) && record.value.is_some() {
            return Err("a plan takes no value; `set` turns it on and `clear` turns it off".into());
        }
        if name.len() > LONGEST_NAME {
            return Err(format!("the name is over {LONGEST_NAME} bytes; correct it"));
        }
        let new = Switch::read(name.as_bytes(), &record.encode(), self.now).ok_or("it has already expired")?;
        let mut switches: Vec<Switch> = self.entries.iter().filter_map(|entry| self.live(entry)).collect();
        switches.retain(|other| other.name != new.name);
        if switches.len() >= MOST_SWITCHES {
            return Err(format!("proxies read only {MOST_SWITCHES} switches; clear some"));
        }
        let before = judge::problems(&switches, &self.plugins);
        switches.insert(switches.partition_point(|other| other.name < new.name), new.clone());
        let mut after = judge::problems(&switches, &self.plugins);
        after.remove(&new.name).map_or(Ok(()), Err)?;
        match after.into_iter().find(|(other, _)| !before.contains_key(other)) {
            Some((other, problem)) => Err(format!("proxies would then ignore {other}: {problem}")),
            None => Ok(()),
        }
    }

    fn clear(&self, names: &[String], is_all: bool, out: &mut dyn Write) -> Outcome {
        let is_named = |entry: &Entry, name: &String| *name == shown(entry) || name.as_bytes() == entry.name;
        let chosen = self.entries.iter().filter(|entry| is_all || names.iter().any(|name| is_named(entry, name)));
        if is_all {
            self.folder.delete_all()?;
        } else {
            chosen.clone().try_for_each(|entry| self.folder.delete(&entry.name))?;
        }
        let cleared: Vec<String> = chosen.map(shown).collect();
        let absent: Vec<_> = names.iter().filter(|name| !self.entries.iter().any(|is| is_named(is, name))).collect();
        if self.is_json {
            writeln!(out, "{:#}", json!({ "cleared": cleared, "not_set": absent }))?;
        } else if is_all && cleared.is_empty() {
            writeln!(out, "no switches under {}", printable(&self.prefix))?;
        } else {
            cleared.iter().try_for_each(|name| writeln!(out, "cleared {name}"))?;
        }
        let known: Vec<String> = self.entries.iter().map(shown).collect();
        for name in &absent {
            let likely = closest(name, &known.iter().map(String::as_str).collect::<Vec<_>>());
            let mend = likely.map_or("`list` shows those that are".into(), |name| format!("did you mean `{name}`?"));
            eprintln!("seawall: {} is not set; {mend}", printable(name));
        }
        Ok(ExitCode::from(u8::from(!absent.is_empty())))
    }
}

/// As a proxy names it in its log.
fn shown(entry: &Entry) -> String {
    entry.name.escape_ascii().to_string()
}
