//! Runs Seawall's filters on a proxy-wasm host, without ever trapping.
//!
//! The SDK supplies the exports and their dispatcher. Its hostcall wrappers panic on any status
//! that they do not expect, so this crate declares the imports itself.

mod abi;
mod contexts;
mod dialect;
mod grpc;
mod mailbox;
mod pairs;
mod request_body;
mod wasm_host;

pub use contexts::{root, start};
pub use dialect::Dialect;
pub use proxy_wasm::main;
pub use seawall_core::{Hooks, Kind};
pub use wasm_host::WasmHost;

/// The callbacks that every module exports, beside the allocator and the start-up function.
const ALWAYS: &str = "context_create configure tick queue_ready grpc_receive grpc_close request_headers delete ";

const BY_HOOK: [(Hooks, &str); 5] = [
    (Hooks::REQUEST_END, "request_body request_trailers "),
    (Hooks::RESPONSE, "response_headers "),
    (Hooks::RESPONSE_BODY, "response_body "),
    (Hooks::RESPONSE_TRAILERS, "response_trailers "),
    (Hooks::SENT, "log "),
];

/// The `proxy_on_*` callbacks that these filters need, separated and padded by spaces.
#[expect(clippy::indexing_slicing, clippy::arithmetic_side_effects, reason = "evaluated by the compiler")]
pub const fn callbacks(kinds: &[Kind]) -> [u8; 256] {
    let mut list = [b' '; 256];
    let (mut length, mut group) = (0, 0);
    while group <= BY_HOOK.len() {
        let (hook, names) = if group == 0 { (Hooks::NONE, ALWAYS) } else { BY_HOOK[group - 1] };
        let mut letter = 0;
        while Hooks::of(kinds).has(hook) && letter < names.len() {
            list[length] = names.as_bytes()[letter];
            (length, letter) = (length + 1, letter + 1);
        }
        group += 1;
    }
    list
}

/// Makes a cdylib a module that runs these filters: `module!(&[Kind::of::<Canary>()]);`.
///
/// The SDK exports all its callbacks and the host calls each on every request, so the module lists
/// the ones it needs in a custom section, for `seawall-trim` to remove the rest.
#[macro_export]
macro_rules! module {
    ($kinds:expr) => {
        const KINDS: &[$crate::Kind] = $kinds;

        #[unsafe(link_section = "seawall.callbacks")]
        #[used]
        static CALLBACKS: [u8; 256] = $crate::callbacks(KINDS);

        $crate::main! {{
            $crate::start(|context| $crate::root(context, KINDS, |host| Box::new(host)));
        }}
    };
}
