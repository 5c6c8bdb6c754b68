//! Keeps a proxy's copy of the switches. One worker at a time watches etcd and stores what it
//! reads in shared data, where the copy outlives reloads and outages. Every worker polls that.

use alloc::string::String;
use alloc::vec::Vec;

use log::Level;
use prost::Message;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::record::LONGEST_RECORD;
use super::{FOLDER, MOST_SWITCHES, Switch};
use crate::callout::{CallEvent, CallId};
use crate::fleet::etcd::{self, RangeRequest, RangeResponse, WatchCreateRequest, WatchRequest, WatchResponse};
use crate::fleet::{Etcd, Fleet, key_prefix};
use crate::state::Codec;
use crate::{Change, ConfigError, Duration, Env, Exchange, Filter, Gauge, Hooks, Instant, Setup, SharedCell, Verdict};

const POLL: Duration = Duration::from_millis(200);
/// Short, so that after a reload another worker takes over within the second that a switch may take.
const TURN: Duration = Duration::from_millis(500);
const PING: Duration = Duration::from_secs(1);
/// A watch is quiet when nothing changes and when its connection has died. Only pings tell which.
const LONGEST_SILENCE: Duration = Duration::from_secs(3);
/// A proxy reads no more of a name.
pub const LONGEST_NAME: usize = 256;

/// Who watches etcd.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Turn {
    worker: u64,
    until: Instant,
}

/// Ordered by when it was asked for: etcd's revisions start again when it is restored or replaced.
struct Snapshot {
    asked_at: Instant,
    folder: RangeResponse,
}

impl Codec for Snapshot {
    fn encode(&self) -> Vec<u8> {
        [self.asked_at.as_bytes(), &self.folder.encode_to_vec()].concat()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (asked_at, folder) = Instant::read_from_prefix(bytes).ok()?;
        Some(Self { asked_at, folder: Message::decode(folder).ok()? })
    }
}

struct Watch {
    stream: CallId,
    heard_at: Instant,
    pinged_at: Instant,
    is_behind: bool,
    read: Option<(CallId, Instant)>,
}

pub(crate) struct Watcher {
    etcd: Etcd,
    prefix: String,
    turn: SharedCell<Turn>,
    snapshot: SharedCell<Snapshot>,
    is_reachable: SharedCell<u8>,
    connected: Gauge,
    worker: u64,
    watch: Option<Watch>,
    /// The switches that the runtime was last given.
    published: Vec<Switch>,
}

impl Filter for Watcher {
    const SECTION: &'static str = "fleet";
    const HOOKS: Hooks = Hooks::NONE;

    type Config = Fleet;
    type Stream = ();

    fn new(fleet: Fleet, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let etcd = fleet.etcd.ok_or_else(|| ConfigError::new("missing; add this field").at("etcd"))?;
        let prefix = key_prefix(&etcd.prefix, FOLDER);
        Ok(Self {
            turn: setup.cell(&alloc::format!("turn.1 {prefix}")),
            snapshot: setup.cell(&alloc::format!("snapshot.1 {prefix}")),
            is_reachable: setup.cell(&alloc::format!("reachable.1 {prefix}")),
            connected: setup.plugin_gauge("switches_connected"),
            worker: 0,
            watch: None,
            published: Vec::new(),
            etcd,
            prefix,
        })
    }

    fn on_request(&mut self, _: &mut (), _: &mut Exchange<'_>) -> Verdict {
        Verdict::Continue
    }

    fn on_start(&mut self, env: &Env<'_>) {
        self.worker = env.random().to_bits();
        self.publish(env);
        env.set_timer(env.now());
    }

    fn on_timer(&mut self, env: &Env<'_>) {
        if self.take_turn(env) {
            self.keep_watching(env);
        } else {
            self.stop_watching(env);
        }
        self.publish(env);
        env.set_timer(env.now() + POLL);
    }

    fn on_call(&mut self, env: &Env<'_>, call: CallId, event: CallEvent) {
        let Some(watch) = &mut self.watch else { return };
        let understood = match (event, watch.read.take_if(|(read, _)| *read == call)) {
            (CallEvent::Message(bytes), Some((_, asked_at))) => {
                RangeResponse::decode(bytes.as_slice()).ok().and_then(|folder| self.store(env, asked_at, folder))
            }
            (CallEvent::Message(bytes), None) => {
                WatchResponse::decode(bytes.as_slice()).ok().filter(|news| !news.canceled).map(|news| {
                    watch.heard_at = env.now();
                    watch.is_behind |= news.created || !news.events.is_empty();
                })
            }
            (CallEvent::Closed(_), _) => None,
        };
        if understood.and_then(|()| self.catch_up(env)).is_none() {
            self.lose_contact(env);
        }
    }
}

impl Watcher {
    fn take_turn(&self, env: &Env<'_>) -> bool {
        let take = |turn: Option<Turn>, now| match turn {
            Some(turn) if turn.worker != self.worker && now < turn.until => (Change::Keep, false),
            _ => (Change::Put(Turn { worker: self.worker, until: now + TURN }), true),
        };
        self.turn.update(env, take).unwrap_or(self.watch.is_some())
    }

    fn keep_watching(&mut self, env: &Env<'_>) {
        let now = env.now();
        match &mut self.watch {
            Some(watch) if now - watch.heard_at > LONGEST_SILENCE => self.lose_contact(env),
            Some(watch) if now - watch.pinged_at >= PING => {
                watch.pinged_at = now;
                let ping = WatchRequest { progress_request: Some(()), create_request: None };
                env.send_on_stream(watch.stream, &ping.encode_to_vec());
            }
            Some(_) => {}
            None => match env.open_stream(&self.etcd.cluster, etcd::WATCH) {
                Some(stream) => {
                    let create =
                        WatchCreateRequest { key: self.prefix.clone().into(), range_end: etcd::end_of(&self.prefix) };
                    let create = WatchRequest { create_request: Some(create), progress_request: None };
                    env.send_on_stream(stream, &create.encode_to_vec());
                    self.watch = Some(Watch { stream, heard_at: now, pinged_at: now, is_behind: false, read: None });
                }
                None => self.lose_contact(env),
            },
        }
    }

    /// The watch only says that something changed. Reading the whole folder then needs no replay of
    /// events, and is right after a compaction too.
    fn catch_up(&mut self, env: &Env<'_>) -> Option<()> {
        let watch = self.watch.as_mut()?;
        if watch.is_behind && watch.read.is_none() {
            let (key, range_end) = (self.prefix.clone().into(), etcd::end_of(&self.prefix));
            let request = RangeRequest { key, range_end, limit: MOST_SWITCHES as i64 }.encode_to_vec();
            let read = env.call(&self.etcd.cluster, etcd::RANGE, &request, self.etcd.timeout)?;
            (watch.read, watch.is_behind) = (Some((read, env.now())), false);
        }
        Some(())
    }

    fn store(&mut self, env: &Env<'_>, asked_at: Instant, mut folder: RangeResponse) -> Option<()> {
        for entry in &mut folder.kvs {
            entry.key = entry.key.iter().skip(self.prefix.len()).take(LONGEST_NAME).copied().collect();
            // One byte over is enough for the record to be refused as too long.
            entry.value.truncate(LONGEST_RECORD + 1);
        }
        let replace = |stored: Option<Snapshot>, _| match stored {
            Some(stored) if stored.asked_at > asked_at => (Change::Keep, ()),
            _ => (Change::Put(Snapshot { asked_at, folder: folder.clone() }), ()),
        };
        self.snapshot.update(env, replace).ok()?;
        self.report_contact(env, true);
        self.publish(env);
        Some(())
    }

    fn publish(&mut self, env: &Env<'_>) {
        let (Ok(Some(Snapshot { folder, .. })), Some(now)) = (self.snapshot.get(env), env.unix_time()) else { return };
        let mut switches: Vec<Switch> =
            folder.kvs.iter().filter_map(|entry| Switch::read(&entry.key, &entry.value, now)).collect();
        if folder.more {
            let problem = alloc::format!("only the first {MOST_SWITCHES} are read; clear some");
            switches.push(Switch { name: "(more)".into(), value: Err(problem) });
        }
        if switches != self.published {
            self.published.clone_from(&switches);
            env.plugin.new_switches.set(Some(switches));
        }
    }

    fn lose_contact(&mut self, env: &Env<'_>) {
        self.stop_watching(env);
        self.report_contact(env, false);
    }

    fn stop_watching(&mut self, env: &Env<'_>) {
        if let Some(watch) = self.watch.take() {
            env.cancel_call(watch.stream);
            watch.read.inspect(|(read, _)| env.cancel_call(*read));
        }
    }

    fn report_contact(&self, env: &Env<'_>, is_reachable: bool) {
        let state = u8::from(is_reachable);
        env.set(self.connected, state.into());
        if self.is_reachable.update(env, |before, _| (Change::Put(state), before != Some(state))) == Ok(true) {
            let cluster = self.etcd.cluster.escape_debug();
            match is_reachable {
                true => env.log(Level::Info, format_args!("reading switches from cluster {cluster}")),
                false => env.log(
                    Level::Warn,
                    format_args!("etcd at cluster {cluster} does not answer; keeping the last known switches"),
                ),
            }
        }
    }
}
