//! What the fuzz targets share. Most of them reach a private parser by driving the bundle in the simulator.

pub mod documents;
pub mod storage;

use std::collections::BTreeSet;
use std::fs;

use seawall_core::{Duration, Headers};
use seawall_sim::{Call, Proxy, Request, Response};

/// Makes a binary a fuzz target that starts from these inputs.
#[macro_export]
macro_rules! target {
    ($check:expr, $seeds:expr) => {
        libfuzzer_sys::fuzz_target!(init: $crate::sow(env!("CARGO_BIN_NAME"), $seeds), |input: &[u8]| $check(input));
    };
}

/// Writes the seeds, and a dictionary of their words, before libFuzzer reads either.
pub fn sow(target: &str, seeds: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    let folder = format!("{}/corpus/{target}", env!("CARGO_MANIFEST_DIR"));
    fs::create_dir_all(&folder).unwrap();
    let mut words = BTreeSet::from([r#""\xff\xff\xff\xff""#.to_string()]);
    for (number, seed) in seeds.into_iter().enumerate() {
        fs::write(format!("{folder}/seed-{number}"), &seed).unwrap();
        let found = seed.as_ref().split(|byte| !byte.is_ascii_alphanumeric() && !b"-_.%".contains(byte));
        words.extend(
            found.filter(|word| (2..60).contains(&word.len())).map(|word| format!("\"{}\"", word.escape_ascii())),
        );
    }
    fs::write(format!("{folder}.dict"), Vec::from_iter(words).join("\n")).unwrap();
}

pub fn start(configuration: impl std::fmt::Display) -> Proxy {
    Proxy::start(seawall_all::FILTERS, configuration, 1)
}

/// The input's first lines. Those that it lacks are empty.
pub fn lines<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut lines = input.split(|&byte| byte == b'\n');
    [(); N].map(|()| lines.next().unwrap_or_default())
}

/// Adds each header whose value is not empty.
pub fn add_headers(headers: &mut Headers, names: &[&str], values: &[&[u8]]) {
    headers.extend(names.iter().zip(values).filter(|(_, value)| !value.is_empty()));
}

pub fn ok() -> Response {
    Response::new(200).body("fine")
}

/// Takes a request to its end. One that is still held after `patience` is given up.
pub fn finish(proxy: &Proxy, call: &Call, response: Response, patience: Duration) -> Option<Response> {
    if call.is_held() {
        proxy.advance(patience);
    }
    if call.is_upstream() {
        assert_is_well_formed(&call.request().headers);
        call.respond(response);
    }
    call.cancel();
    call.response().inspect(|response| assert_is_well_formed(&response.headers))
}

/// One whole exchange, which no filter may hold for a second.
pub fn exchange(proxy: &Proxy, request: Request, response: Response) -> Response {
    finish(proxy, &proxy.send(request), response, Duration::from_secs(1)).expect("the request hangs")
}

/// No header can end itself and begin another.
fn assert_is_well_formed(headers: &Headers) {
    for (name, value) in headers.iter() {
        assert!(!name.iter().chain(value).any(|byte| b"\r\n\0".contains(byte)), "{}", name.escape_ascii());
    }
}
