//! The hostcalls, on the simulated world.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::rc::Weak;

use seawall_core::callout::{CallId, Method};
use seawall_core::host::{HeaderMap, Host, HostError, HostResult, LocalReply, MetricKind, Note, Property, Version};
use seawall_core::trace::Trace;
use seawall_core::{Duration, Headers, Instant, Level, UnixTime, WorkerId};

use crate::world::{Deferred, Hostcall, Place, Stream, World};
use crate::{Callout, Proxy, Response};

pub struct SimHost {
    pub world: Weak<RefCell<World>>,
    pub instance: usize,
    pub mailbox: OnceCell<usize>,
    /// How each of this host's streams was opened.
    pub streams: RefCell<HashMap<CallId, Callout>>,
}

impl SimHost {
    pub fn new(world: Weak<RefCell<World>>, instance: usize) -> Self {
        Self { world, instance, mailbox: OnceCell::new(), streams: RefCell::default() }
    }

    fn begin_callout(&self, cluster: &str, method: Method, call: Option<(&[u8], u32)>) -> HostResult<Callout> {
        self.fallible("grpc", |world| {
            if world.unreachable_clusters.iter().any(|other| other == cluster) {
                return Err(HostError::Failed);
            }
            world.last_call += 1;
            let timeout_at = call.map(|(_, timeout)| world.now + Duration::from_millis(timeout.into()));
            let message = call.map(|(message, _)| message.into());
            let callout = Callout { id: CallId(world.last_call), cluster: cluster.into(), method, message, timeout_at };
            world.open_calls.insert(callout.id, self.instance);
            world.callouts.push(callout.clone());
            Ok(callout)
        })
    }

    fn call<T>(&self, name: &'static str, call: impl FnOnce(&mut World) -> HostResult<T>) -> HostResult<T> {
        let world = self.world.upgrade().ok_or(HostError::Failed)?;
        let mut world = world.borrow_mut();
        if world.instances[self.instance].is_dead {
            return Err(HostError::Failed);
        }
        *world.hostcalls.entry(name).or_default() += 1;
        world.recorded.iter_mut().for_each(|calls| calls.push(Hostcall { name, key: Vec::new() }));
        call(&mut world)
    }

    fn fallible<T>(&self, name: &'static str, call: impl FnOnce(&mut World) -> HostResult<T>) -> HostResult<T> {
        self.call(name, |world| if world.happens(world.faults.failure) { Err(HostError::Failed) } else { call(world) })
    }

    fn stream<'w>(&self, world: &'w mut World) -> HostResult<&'w mut Stream> {
        let context = world.instances[self.instance].focus.ok_or(HostError::Failed)?;
        Ok(world.stream(context))
    }

    /// Envoy shows each map only until it has gone on.
    fn map<'w>(&self, world: &'w mut World, map: HeaderMap) -> HostResult<&'w mut Headers> {
        let stream = self.stream(world)?;
        let response = stream.response.as_mut();
        let found = match map {
            HeaderMap::Request => Some(&mut stream.request.headers).filter(|_| stream.place == Place::AtFilters),
            HeaderMap::Response => {
                response.map(|response| &mut response.headers).filter(|_| stream.shows_response_headers)
            }
            HeaderMap::ResponseTrailers => response.and_then(|response| response.trailers.as_mut()),
        };
        found.ok_or(HostError::Failed)
    }

    /// Another worker may get in between any two uses of shared data.
    fn yield_to_others(&self) {
        if let Some(world) = self.world.upgrade() {
            Proxy(world).let_another_worker_in();
        }
    }
}

impl Host for SimHost {
    fn now(&self) -> HostResult<Instant> {
        self.call("now", |world| Ok(world.now))
    }

    fn unix_time(&self) -> HostResult<UnixTime> {
        self.fallible("unix_time", |world| Ok(world.unix_time))
    }

    fn fill_random(&self, bytes: &mut [u8]) -> HostResult<()> {
        self.call("fill_random", |world| {
            world.random.fill(bytes);
            Ok(())
        })
    }

    fn log(&self, _: Level, line: &str) {
        let _ = self.call("log", |world| {
            world.log.push(line.into());
            Ok(())
        });
    }

    fn trace(&self, step: Trace<'_>) {
        if let Some(world) = self.world.upgrade()
            && let Some(trace) = &mut world.borrow_mut().trace
        {
            trace.push(step.into());
        }
    }

    fn define_metric(&self, kind: MetricKind, name: &str) -> HostResult<u32> {
        self.call("define_metric", |world| {
            Ok(*world.metric_ids.entry(name.into()).or_insert_with(|| {
                world.metrics.push((0, kind == MetricKind::Histogram));
                world.metrics.len() as u32 - 1
            }))
        })
    }

    fn add_to_metric(&self, id: u32, amount: i64) -> HostResult<()> {
        self.call("metric", |world| {
            world.metrics[id as usize].0 += amount;
            Ok(())
        })
    }

    fn record_metric(&self, id: u32, value: u64) -> HostResult<()> {
        self.call("metric", |world| {
            let (current, is_histogram) = &mut world.metrics[id as usize];
            *current = if *is_histogram { *current + 1 } else { value as i64 };
            Ok(())
        })
    }

    fn get_shared(&self, key: &[u8]) -> HostResult<Option<(Vec<u8>, Version)>> {
        self.yield_to_others();
        self.fallible("get_shared", |world| {
            world.record_key(key);
            let stored = world.shared.get(key).map(|(value, cas)| (value.clone(), Version(*cas)));
            // Only these make a real host call back into the module.
            if stored.as_ref().is_some_and(|(value, _)| !value.is_empty()) {
                *world.hostcalls.entry("got_shared_bytes").or_default() += 1;
            }
            Ok(stored)
        })
    }

    fn swap_shared(&self, key: &[u8], value: &[u8], seen: Option<Version>) -> HostResult<bool> {
        self.yield_to_others();
        self.fallible("swap_shared", |world| {
            world.record_key(key);
            if world.shared.get(key).is_some_and(|(_, cas)| Some(Version(*cas)) != seen)
                || world.happens(world.faults.conflict)
            {
                *world.hostcalls.entry("swap_lost").or_default() += 1;
                return Ok(false);
            }
            world.last_cas += 1;
            world.shared.insert(key.into(), (value.into(), world.last_cas));
            Ok(true)
        })
    }

    fn mailbox(&self) -> HostResult<WorkerId> {
        let world = self.world.upgrade().ok_or(HostError::Failed)?;
        let index = self.mailbox.get_or_init(|| {
            let mailboxes = &mut world.borrow_mut().mailboxes;
            mailboxes.push((self.instance, VecDeque::new()));
            mailboxes.len() - 1
        });
        Ok(WorkerId(*index as u32 + 1))
    }

    fn send_message(&self, to: WorkerId, message: &[u8]) -> HostResult<()> {
        self.fallible("send_message", |world| {
            let (instance, messages) =
                world.mailboxes.get_mut(to.0.wrapping_sub(1) as usize).ok_or(HostError::Failed)?;
            messages.push_back(message.into());
            world.deferred.push_back(Deferred::Message(*instance));
            Ok(())
        })
    }

    fn next_message(&self) -> HostResult<Option<Vec<u8>>> {
        self.call("next_message", |world| {
            Ok(self.mailbox.get().and_then(|&index| world.mailboxes[index].1.pop_front()))
        })
    }

    fn grpc_call(&self, cluster: &str, method: Method, message: &[u8], timeout_ms: u32) -> HostResult<CallId> {
        Ok(self.begin_callout(cluster, method, Some((message, timeout_ms)))?.id)
    }

    fn grpc_stream(&self, cluster: &str, method: Method) -> HostResult<CallId> {
        let opening = self.begin_callout(cluster, method, None)?;
        Ok(self.streams.borrow_mut().entry(opening.id).or_insert(opening).id)
    }

    fn grpc_send(&self, stream: CallId, message: &[u8]) -> HostResult<()> {
        let opening = self.streams.borrow().get(&stream).cloned().ok_or(HostError::Failed)?;
        self.call("grpc", |world| {
            world.callouts.push(Callout { message: Some(message.into()), ..opening });
            Ok(())
        })
    }

    fn grpc_cancel(&self, call: CallId) -> HostResult<()> {
        self.call("grpc", |world| world.open_calls.remove(&call).map(drop).ok_or(HostError::Failed))
    }

    fn set_tick_period(&self, milliseconds: u32) -> HostResult<()> {
        self.call("set_tick_period", |world| {
            let period = Duration::from_millis(milliseconds.into());
            world.instances[self.instance].tick = (milliseconds > 0).then(|| (world.now + period, period));
            Ok(())
        })
    }

    fn focus(&self, context: u32) -> HostResult<()> {
        self.fallible("focus", |world| {
            world.streams.get(&context).filter(|stream| stream.place != Place::Done).ok_or(HostError::Failed)?;
            world.instances[self.instance].focus = Some(context);
            Ok(())
        })
    }

    fn property(&self, property: Property) -> HostResult<Option<Vec<u8>>> {
        if property == Property::PluginName {
            return Ok(Some(b"seawall".into()));
        }
        self.fallible("property", |world| Ok(self.stream(world)?.request.properties.get(&property).cloned()))
    }

    fn set_note(&self, note: Note, value: &[u8]) -> HostResult<()> {
        self.fallible("set_note", |world| {
            self.stream(world)?.request.properties.insert(Property::Note(note), value.into());
            Ok(())
        })
    }

    fn header(&self, map: HeaderMap, name: &str) -> HostResult<Option<Vec<u8>>> {
        self.fallible("header", |world| Ok(self.map(world, map)?.get(name).map(Vec::from)))
    }

    fn headers(&self, map: HeaderMap) -> HostResult<Headers> {
        self.fallible("headers", |world| Ok(self.map(world, map).cloned().unwrap_or_default()))
    }

    fn set_header(&self, map: HeaderMap, name: &str, value: Option<&[u8]>) -> HostResult<()> {
        self.call("set_header", |world| {
            let headers = self.map(world, map)?;
            headers.remove(name);
            headers.extend(value.map(|value| (name, value)));
            Ok(())
        })
    }

    fn add_header(&self, map: HeaderMap, name: &str, value: &[u8]) -> HostResult<()> {
        self.call("set_header", |world| self.map(world, map).map(|headers| headers.push(name, value)))
    }

    fn request_body(&self, start: usize, length: usize) -> HostResult<Vec<u8>> {
        self.fallible("request_body", |world| {
            let (bytes, shown_from) = &self.stream(world)?.uploaded;
            Ok(bytes[*shown_from..].iter().skip(start).take(length).copied().collect())
        })
    }

    fn response_chunk(&self, length: usize) -> HostResult<Vec<u8>> {
        self.fallible("response_chunk", |world| Ok(self.stream(world)?.chunk.iter().take(length).copied().collect()))
    }

    fn replace_response_chunk(&self, length: usize, with: &[u8]) -> HostResult<()> {
        self.call("replace_response_chunk", |world| {
            let chunk = &mut self.stream(world)?.chunk;
            *chunk = [with, chunk.get(length..).unwrap_or_default()].concat();
            Ok(())
        })
    }

    fn resume_request(&self) -> HostResult<()> {
        self.call("resume_request", |world| {
            let context = world.instances[self.instance].focus.ok_or(HostError::Failed)?;
            world.forward(context);
            world.resumed.push(context);
            Ok(())
        })
    }

    fn send_reply(&self, reply: &LocalReply<'_>) -> HostResult<()> {
        self.call("send_reply", |world| {
            let stream = self.stream(world)?;
            assert!(stream.reply.is_none() && stream.place != Place::Done, "a stream was answered twice");
            let mut response = match stream.request.headers.get("content-type") {
                Some(b"application/grpc") => Response::new(200)
                    .header("content-type", "application/grpc")
                    .header("grpc-status", reply.grpc_status.to_string()),
                _ if stream.request.headers.get(":method") == Some(b"HEAD") => Response::new(reply.status),
                _ => Response::new(reply.status).body(reply.body),
            };
            response.headers.extend(reply.headers.iter());
            response.details = reply.details.into();
            stream.reply = Some(response);
            world.deferred.extend(world.instances[self.instance].focus.map(Deferred::Reply));
            Ok(())
        })
    }
}
