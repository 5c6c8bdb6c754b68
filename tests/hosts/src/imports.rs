//! The functions that a module may import, and what each host does when they are called.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use wasmtime::{Caller, Error, Func, Instance, Memory, Module, Result, Store, Val};

use crate::properties::property;
use crate::world::World;
use crate::{Host, Message, maps};

const OK: u32 = 0;
pub const NOT_FOUND: u32 = 1;
pub const BAD_ARGUMENT: u32 = 2;
const EMPTY: u32 = 7;
const CAS_MISMATCH: u32 = 8;
pub const INTERNAL_FAILURE: u32 = 10;
const UNIMPLEMENTED: u32 = 12;

/// What all of the hosts link, even if only to refuse. A module that imports more does not load.
const PROXY_CALLS: &str = "log get_current_time_nanoseconds set_tick_period_milliseconds set_effective_context done \
    continue_stream send_local_response get_buffer_bytes set_buffer_bytes get_header_map_pairs get_header_map_value \
    add_header_map_value replace_header_map_value remove_header_map_value get_property set_property get_shared_data \
    set_shared_data register_shared_queue enqueue_shared_queue dequeue_shared_queue define_metric increment_metric \
    record_metric grpc_call grpc_stream grpc_send grpc_cancel grpc_close get_status \
    set_header_map_pairs close_stream http_call resolve_shared_queue call_foreign_function";
const WASI_CALLS: &str = "clock_time_get random_get fd_write environ_get environ_sizes_get proc_exit sched_yield";

/// One VM's view of the host.
pub struct Worker {
    pub world: Rc<RefCell<World>>,
    pub index: usize,
    /// The context that calls refer to.
    pub context: u32,
}

pub fn instantiate(store: &mut Store<Worker>, module: &Module) -> Instance {
    let mut functions = Vec::new();
    for import in module.imports() {
        let (known, name) = match import.module() {
            "env" => (PROXY_CALLS, import.name().trim_start_matches("proxy_")),
            "wasi_snapshot_preview1" => (WASI_CALLS, import.name()),
            other => panic!("no host has the import module {other}"),
        };
        let name = known.split_whitespace().find(|known| *known == name);
        let name = name.unwrap_or_else(|| panic!("not every host links {}", import.name()));
        let function = Func::new(&mut *store, import.ty().unwrap_func().clone(), move |mut caller, given, results| {
            let arguments = given.iter().map(|value| value.i64().unwrap_or_else(|| (value.unwrap_i32() as u32).into()));
            let memory = caller.get_export("memory").and_then(|export| export.into_memory()).expect("a memory");
            let status = Hostcall { caller, memory, arguments: arguments.collect() }.run(name)?;
            results.fill(Val::I32(status as i32));
            Ok(())
        });
        functions.push(function.into());
    }
    Instance::new(store, module, &functions).expect("the module links")
}

/// How a host turns down a call: with a status, or by taking the worker with it.
fn refusal(host: Host, name: &str) -> Option<Result<u32>> {
    let is_among = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let fatal = |what: &str| Some(Err(Error::msg(format!("{} {what} on {name}", host.name()))));
    match host {
        Host::Nginx if is_among(&["queue", "grpc", "get_status"]) => fatal("traps"),
        Host::TrafficServer if is_among(&["queue", "grpc"]) => fatal("aborts"),
        // Both say OK and do nothing, so the next call would act on the wrong stream.
        Host::Nginx | Host::Apisix if name == "set_effective_context" => fatal("stays where it is"),
        Host::Apisix if is_among(&["shared", "grpc", "tick", "current_time", "set_buffer"]) => Some(Ok(UNIMPLEMENTED)),
        Host::Apisix if is_among(&["metric"]) => Some(Ok(OK)),
        Host::Apisix if name == "set_property" => fatal("logs an error"),
        Host::Google if is_among(&["shared", "grpc", "tick", "metric", "set_property"]) => Some(Ok(INTERNAL_FAILURE)),
        Host::Nginx if name == "set_property" => Some(Ok(NOT_FOUND)),
        Host::TrafficServer if name == "set_property" => Some(Ok(OK)),
        _ => None,
    }
}

struct Hostcall<'a> {
    caller: Caller<'a, Worker>,
    memory: Memory,
    arguments: Vec<i64>,
}

impl Hostcall<'_> {
    fn run(mut self, name: &str) -> Result<u32> {
        let world = Rc::clone(&self.caller.data().world);
        let world = &mut *world.borrow_mut();
        match refusal(world.host, name) {
            Some(refusal) => refusal,
            None if name.contains("header") || name.contains("buffer") => self.on_message(name, world),
            None if name.contains("shared") => self.on_shared(name, world),
            None if name.contains("metric") => self.on_metric(name, world),
            None => self.other(name, world),
        }
    }

    fn other(&mut self, name: &str, world: &mut World) -> Result<u32> {
        let Worker { index, context, .. } = *self.caller.data();
        let (host, stream) = (world.host, world.streams.get_mut(&context));
        match (name, stream) {
            ("log", _) => world.log.push(self.text(1)),
            ("get_current_time_nanoseconds", _) => self.write(0, &world.wall_nanos().to_le_bytes()),
            ("clock_time_get", _) => {
                let nanos = if self.arguments[0] == 0 { world.wall_nanos() } else { world.millis * 1_000_000 };
                self.write(2, &nanos.to_le_bytes());
            }
            ("random_get", _) => self.write(0, &world.random_bytes(self.arguments[1] as usize)),
            ("environ_sizes_get", _) => [0, 1].into_iter().for_each(|argument| self.write(argument, &[0; 4])),
            ("set_tick_period_milliseconds", stream) => match (host, self.arguments[0] as u64) {
                (Host::Nginx, period) if stream.is_some() || (period > 0 && world.ticks.contains_key(&index)) => {
                    return Err(Error::msg("nginx traps on a tick that is changed, or set from a request"));
                }
                (Host::TrafficServer, 0) => return Err(Error::msg("Traffic Server spins on a period of 0")),
                (_, 0) => _ = world.ticks.remove(&index),
                (_, period) => _ = world.ticks.insert(index, (world.millis + period, period)),
            },
            ("set_effective_context", _) => self.caller.data_mut().context = self.arguments[0] as u32,
            ("get_property", stream) => {
                return match property(host, &self.text(0).replace('\0', "."), stream.as_deref()) {
                    Ok(value) => self.give(2, &value),
                    Err(status) => Ok(status),
                };
            }
            ("set_property", Some(stream)) => _ = stream.filter_state.insert(self.text(0), self.bytes(2)),
            ("continue_stream", Some(stream)) => stream.has_left = true,
            ("send_local_response", Some(stream)) => {
                if host == Host::Nginx && self.arguments[7] as i32 != -1 {
                    return Err(Error::msg("a debug build of nginx aborts on a gRPC status"));
                }
                let mut body = self.bytes(3);
                body.extend((host == Host::Nginx && !body.is_empty()).then_some(b'\n'));
                let reply = Message { headers: maps::decode(&self.bytes(5)), body, ..Message::default() };
                stream.reply = Some(reply.with(":status", &self.arguments[0].to_string()));
            }
            ("grpc_call" | "grpc_stream", _) => {
                // As when the cluster has no healthy host.
                world.grpc_calls.push(format!("{}/{}", self.text(2), self.text(4)));
                return Ok(INTERNAL_FAILURE);
            }
            _ => return Err(Error::msg(format!("{name} was not expected in context {context}"))),
        }
        Ok(OK)
    }

    fn on_message(&mut self, name: &str, world: &mut World) -> Result<u32> {
        let stream = world.streams.get_mut(&self.caller.data().context);
        let message = match (name.contains("buffer"), self.arguments[0], stream) {
            (true, 7, _) => return self.give(3, &world.configuration),
            (_, 0, Some(stream)) => &mut stream.request,
            (true, 1, Some(stream)) | (false, 2, Some(stream)) => stream.response.as_mut().expect("a response"),
            _ => return Ok(BAD_ARGUMENT),
        };
        let shown = maps::shown(world.host, message);
        match name {
            "get_buffer_bytes" => return self.give(3, &message.body),
            "set_buffer_bytes" => message.body = self.bytes(3),
            "get_header_map_pairs" => return self.give(1, &maps::encode(&shown.headers)),
            "get_header_map_value" => {
                let value = shown.header(&self.text(1)).or((world.host == Host::TrafficServer).then_some(""));
                return value.map_or(Ok(NOT_FOUND), |value| self.give(3, value.as_bytes()));
            }
            "add_header_map_value" => message.headers.push((self.text(1), self.text(3))),
            "replace_header_map_value" => *message = message.clone().with(&self.text(1), &self.text(3)),
            _ => message.remove(&self.text(1)),
        }
        Ok(OK)
    }

    fn on_shared(&mut self, name: &str, world: &mut World) -> Result<u32> {
        let queue = (self.arguments[0] as usize).wrapping_sub(1);
        match name {
            "get_shared_data" => {
                let Some((value, cas)) = world.shared.get(&self.bytes(0)) else { return Ok(NOT_FOUND) };
                self.write(4, &cas.to_le_bytes());
                return self.give(2, value);
            }
            "set_shared_data" => {
                let was_written = world.swap_shared(self.bytes(0), self.bytes(2), self.arguments[4] as u32);
                return Ok(if was_written { OK } else { CAS_MISMATCH });
            }
            "register_shared_queue" => {
                world.queues.push((self.caller.data().index, VecDeque::new()));
                self.write(2, &(world.queues.len() as u32).to_le_bytes());
            }
            "enqueue_shared_queue" => {
                world.queues[queue].1.push_back(self.bytes(1));
                world.ready_queues.push_back(queue);
            }
            _ => return world.queues[queue].1.pop_front().map_or(Ok(EMPTY), |message| self.give(1, &message)),
        }
        Ok(OK)
    }

    fn on_metric(&mut self, name: &str, world: &mut World) -> Result<u32> {
        let is_nginx = world.host == Host::Nginx;
        if name == "define_metric" {
            let metric = self.text(1);
            if is_nginx && "pw:seawall-portable:".len() + metric.len() > 256 {
                return Err(Error::msg("nginx traps on a long metric name"));
            }
            let id = world.metrics.iter().position(|(other, ..)| *other == metric).unwrap_or_else(|| {
                world.metrics.push((metric, self.arguments[0] == 0, 0));
                world.metrics.len() - 1
            });
            self.write(3, &(id as u32).to_le_bytes());
            return Ok(OK);
        }
        let (metric, is_counter, value) = &mut world.metrics[self.arguments[0] as usize];
        let is_increment = name == "increment_metric";
        if is_nginx && is_increment != *is_counter {
            return Err(Error::msg(format!("nginx traps on {name} of {metric}")));
        }
        *value = self.arguments[1] + if is_increment { *value } else { 0 };
        Ok(OK)
    }

    /// The slice whose address is this argument and whose length is the next.
    fn bytes(&self, argument: usize) -> Vec<u8> {
        self.memory.data(&self.caller)[self.arguments[argument] as usize..][..self.arguments[argument + 1] as usize]
            .into()
    }

    fn text(&self, argument: usize) -> String {
        String::from_utf8_lossy(&self.bytes(argument)).into()
    }

    fn write(&mut self, argument: usize, bytes: &[u8]) {
        self.memory.write(&mut self.caller, self.arguments[argument] as usize, bytes).expect("a valid address");
    }

    /// Copies `bytes` into the module, with their address in this argument and their length in the next.
    fn give(&mut self, argument: usize, bytes: &[u8]) -> Result<u32> {
        let allocate = self.caller.get_export("proxy_on_memory_allocate").and_then(|export| export.into_func());
        let mut address = [Val::I32(0)];
        allocate.expect("an allocator").call(&mut self.caller, &[Val::I32(bytes.len() as i32)], &mut address)?;
        let address = address[0].unwrap_i32() as u32;
        self.memory.write(&mut self.caller, address as usize, bytes)?;
        self.write(argument, &address.to_le_bytes());
        self.write(argument + 1, &(bytes.len() as u32).to_le_bytes());
        Ok(OK)
    }
}
