//! The proxy-wasm 0.2.1 imports, as safe functions that return errors. All of Seawall's unsafe
//! blocks are here.

use seawall_core::host::{HostError, HostResult};

const OK: u32 = 0;
const NOT_FOUND: u32 = 1;
const EMPTY: u32 = 7;
const CAS_MISMATCH: u32 = 8;
const UNIMPLEMENTED: u32 = 12;

const WASI_WALL_CLOCK: u32 = 0;
const WASI_MONOTONIC_CLOCK: u32 = 1;
const REQUEST_STREAM: u32 = 0;

type Out<'a> = &'a mut *mut u8;

#[link(wasm_import_module = "env")]
unsafe extern "C" {
    fn proxy_log(level: u32, text: *const u8, length: usize) -> u32;
    fn proxy_get_current_time_nanoseconds(time: &mut u64) -> u32;
    fn proxy_set_tick_period_milliseconds(period: u32) -> u32;
    fn proxy_set_effective_context(context: u32) -> u32;
    fn proxy_continue_stream(stream: u32) -> u32;
    fn proxy_get_buffer_bytes(buffer: u32, start: usize, most: usize, data: Out<'_>, length: &mut usize) -> u32;
    fn proxy_set_buffer_bytes(buffer: u32, start: usize, replaced: usize, data: *const u8, length: usize) -> u32;
    fn proxy_get_header_map_pairs(map: u32, data: Out<'_>, length: &mut usize) -> u32;
    fn proxy_get_header_map_value(
        map: u32,
        name: *const u8,
        name_length: usize,
        data: Out<'_>,
        length: &mut usize,
    ) -> u32;
    fn proxy_replace_header_map_value(
        map: u32,
        name: *const u8,
        name_length: usize,
        value: *const u8,
        length: usize,
    ) -> u32;
    fn proxy_add_header_map_value(
        map: u32,
        name: *const u8,
        name_length: usize,
        value: *const u8,
        length: usize,
    ) -> u32;
    fn proxy_remove_header_map_value(map: u32, name: *const u8, name_length: usize) -> u32;
    fn proxy_get_property(path: *const u8, path_length: usize, data: Out<'_>, length: &mut usize) -> u32;
    fn proxy_set_property(path: *const u8, path_length: usize, value: *const u8, length: usize) -> u32;
    fn proxy_get_shared_data(
        key: *const u8,
        key_length: usize,
        data: Out<'_>,
        length: &mut usize,
        cas: &mut u32,
    ) -> u32;
    fn proxy_set_shared_data(key: *const u8, key_length: usize, value: *const u8, length: usize, cas: u32) -> u32;
    fn proxy_register_shared_queue(name: *const u8, name_length: usize, queue: &mut u32) -> u32;
    fn proxy_enqueue_shared_queue(queue: u32, value: *const u8, length: usize) -> u32;
    fn proxy_dequeue_shared_queue(queue: u32, data: Out<'_>, length: &mut usize) -> u32;
    fn proxy_define_metric(kind: u32, name: *const u8, name_length: usize, id: &mut u32) -> u32;
    fn proxy_increment_metric(id: u32, amount: i64) -> u32;
    fn proxy_record_metric(id: u32, value: u64) -> u32;
    fn proxy_grpc_call(
        target: *const u8,
        target_length: usize,
        service: *const u8,
        service_length: usize,
        method: *const u8,
        method_length: usize,
        metadata: *const u8,
        metadata_length: usize,
        message: *const u8,
        message_length: usize,
        timeout: u32,
        token: &mut u32,
    ) -> u32;
    fn proxy_grpc_stream(
        target: *const u8,
        target_length: usize,
        service: *const u8,
        service_length: usize,
        method: *const u8,
        method_length: usize,
        metadata: *const u8,
        metadata_length: usize,
        token: &mut u32,
    ) -> u32;
    fn proxy_grpc_send(token: u32, message: *const u8, length: usize, ends: u32) -> u32;
    fn proxy_grpc_cancel(token: u32) -> u32;
    fn proxy_send_local_response(
        status: u32,
        details: *const u8,
        details_length: usize,
        body: *const u8,
        body_length: usize,
        headers: *const u8,
        headers_length: usize,
        grpc_status: i32,
    ) -> u32;
}

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn clock_time_get(clock: u32, precision: u64, time: &mut u64) -> u32;
}

fn done(status: u32) -> HostResult<()> {
    match status {
        OK => Ok(()),
        UNIMPLEMENTED => Err(HostError::Unsupported),
        _ => Err(HostError::Failed),
    }
}

/// For calls that write one number.
fn number<T: Default>(call: impl FnOnce(&mut T) -> u32) -> HostResult<T> {
    let mut number = T::default();
    done(call(&mut number)).map(|()| number)
}

/// For calls that hand over bytes.
fn bytes(call: impl FnOnce(Out<'_>, &mut usize) -> u32) -> HostResult<Option<Vec<u8>>> {
    let (mut data, mut length) = (std::ptr::null_mut(), 0);
    match call(&mut data, &mut length) {
        NOT_FOUND | EMPTY => Ok(None),
        OK if data.is_null() || length == 0 => Ok(Some(Vec::new())),
        // SAFETY: the host got exactly `length` bytes from proxy_on_memory_allocate, which uses the
        // global allocator, filled them, and gave them up.
        OK => Ok(Some(unsafe { Vec::from_raw_parts(data, length, length) })),
        status => done(status).map(|()| None),
    }
}

// SAFETY, for every call below: each pointer comes with the length of its own live slice, and the
// host reads it only during the call.

pub fn log(level: u32, text: &str) {
    unsafe { proxy_log(level, text.as_ptr(), text.len()) };
}

pub fn wall_clock() -> HostResult<u64> {
    number(|time| unsafe { proxy_get_current_time_nanoseconds(time) })
}

pub fn wasi_wall_clock() -> HostResult<u64> {
    wasi_clock(WASI_WALL_CLOCK)
}

pub fn steady_clock() -> HostResult<u64> {
    wasi_clock(WASI_MONOTONIC_CLOCK)
}

fn wasi_clock(clock: u32) -> HostResult<u64> {
    // WASI has its own error numbers, and a clock that exists does not fail.
    number(|time| unsafe { clock_time_get(clock, 1, time) }).map_err(|_| HostError::Unsupported)
}

pub fn set_tick_period(milliseconds: u32) -> HostResult<()> {
    done(unsafe { proxy_set_tick_period_milliseconds(milliseconds) })
}

pub fn set_effective_context(context: u32) -> HostResult<()> {
    done(unsafe { proxy_set_effective_context(context) })
}

pub fn continue_request() -> HostResult<()> {
    done(unsafe { proxy_continue_stream(REQUEST_STREAM) })
}

pub fn buffer(buffer: u32, most: usize) -> HostResult<Vec<u8>> {
    buffer_from(buffer, 0, most)
}

pub fn buffer_from(buffer: u32, start: usize, most: usize) -> HostResult<Vec<u8>> {
    if most == 0 {
        return Ok(Vec::new());
    }
    bytes(|data, length| unsafe { proxy_get_buffer_bytes(buffer, start, most, data, length) })?.ok_or(HostError::Failed)
}

pub fn replace_buffer(buffer: u32, replaced: usize, with: &[u8]) -> HostResult<()> {
    done(unsafe { proxy_set_buffer_bytes(buffer, 0, replaced, with.as_ptr(), with.len()) })
}

pub fn header_pairs(map: u32) -> HostResult<Vec<u8>> {
    bytes(|data, length| unsafe { proxy_get_header_map_pairs(map, data, length) }).map(Option::unwrap_or_default)
}

pub fn header(map: u32, name: &str) -> HostResult<Option<Vec<u8>>> {
    bytes(|data, length| unsafe { proxy_get_header_map_value(map, name.as_ptr(), name.len(), data, length) })
}

pub fn replace_header(map: u32, name: &str, value: &[u8]) -> HostResult<()> {
    done(unsafe { proxy_replace_header_map_value(map, name.as_ptr(), name.len(), value.as_ptr(), value.len()) })
}

pub fn add_header(map: u32, name: &str, value: &[u8]) -> HostResult<()> {
    done(unsafe { proxy_add_header_map_value(map, name.as_ptr(), name.len(), value.as_ptr(), value.len()) })
}

pub fn remove_header(map: u32, name: &str) -> HostResult<()> {
    done(unsafe { proxy_remove_header_map_value(map, name.as_ptr(), name.len()) })
}

pub fn property(path: &str) -> HostResult<Option<Vec<u8>>> {
    bytes(|data, length| unsafe { proxy_get_property(path.as_ptr(), path.len(), data, length) })
}

pub fn set_property(path: &str, value: &[u8]) -> HostResult<()> {
    done(unsafe { proxy_set_property(path.as_ptr(), path.len(), value.as_ptr(), value.len()) })
}

pub fn shared(key: &[u8]) -> HostResult<Option<(Vec<u8>, u32)>> {
    let mut cas = 0;
    let value =
        bytes(|data, length| unsafe { proxy_get_shared_data(key.as_ptr(), key.len(), data, length, &mut cas) })?;
    Ok(value.map(|value| (value, cas)))
}

/// False if `cas` was not the value's.
pub fn set_shared(key: &[u8], value: &[u8], cas: u32) -> HostResult<bool> {
    match unsafe { proxy_set_shared_data(key.as_ptr(), key.len(), value.as_ptr(), value.len(), cas) } {
        CAS_MISMATCH => Ok(false),
        status => done(status).map(|()| true),
    }
}

pub fn register_queue(name: &str) -> HostResult<u32> {
    number(|queue| unsafe { proxy_register_shared_queue(name.as_ptr(), name.len(), queue) })
}

pub fn enqueue(queue: u32, message: &[u8]) -> HostResult<()> {
    done(unsafe { proxy_enqueue_shared_queue(queue, message.as_ptr(), message.len()) })
}

pub fn dequeue(queue: u32) -> HostResult<Option<Vec<u8>>> {
    bytes(|data, length| unsafe { proxy_dequeue_shared_queue(queue, data, length) })
}

pub fn define_metric(kind: u32, name: &str) -> HostResult<u32> {
    number(|id| unsafe { proxy_define_metric(kind, name.as_ptr(), name.len(), id) })
}

pub fn increment_metric(id: u32, amount: i64) -> HostResult<()> {
    done(unsafe { proxy_increment_metric(id, amount) })
}

pub fn record_metric(id: u32, value: u64) -> HostResult<()> {
    done(unsafe { proxy_record_metric(id, value) })
}

pub fn send_local_response(status: u16, grpc_status: i32, details: &str, pairs: &[u8], body: &[u8]) -> HostResult<()> {
    done(unsafe {
        proxy_send_local_response(
            status.into(),
            details.as_ptr(),
            details.len(),
            body.as_ptr(),
            body.len(),
            pairs.as_ptr(),
            pairs.len(),
            grpc_status,
        )
    })
}

/// A call if there is a message and a timeout, and otherwise a stream.
pub fn grpc_begin(
    target: &[u8],
    service: &str,
    method: &str,
    metadata: &[u8],
    call: Option<(&[u8], u32)>,
) -> HostResult<u32> {
    let parts = [target, service.as_bytes(), method.as_bytes(), metadata];
    let [target, service, method, metadata] = parts.map(|part| (part.as_ptr(), part.len()));
    number(|token| match call {
        Some((message, timeout)) => unsafe {
            proxy_grpc_call(
                target.0,
                target.1,
                service.0,
                service.1,
                method.0,
                method.1,
                metadata.0,
                metadata.1,
                message.as_ptr(),
                message.len(),
                timeout,
                token,
            )
        },
        None => unsafe {
            proxy_grpc_stream(
                target.0, target.1, service.0, service.1, method.0, method.1, metadata.0, metadata.1, token,
            )
        },
    })
}

pub fn grpc_send(token: u32, message: &[u8]) -> HostResult<()> {
    done(unsafe { proxy_grpc_send(token, message.as_ptr(), message.len(), 0) })
}

pub fn grpc_cancel(token: u32) -> HostResult<()> {
    done(unsafe { proxy_grpc_cancel(token) })
}
