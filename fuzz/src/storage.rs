//! Runs traffic while bytes in shared data change under it.

use seawall_core::Duration;
use seawall_sim::{Proxy, Request, Response};

use crate::{finish, ok};

/// An action, three operands and four bytes to write.
const STEP: usize = 8;
const MOST_STEPS: usize = 48;

/// Plain traffic, then writes and traffic in turn.
pub fn seed() -> Vec<u8> {
    let step = |action, operand| [action, operand, operand, 0, 255, 255, 255, 255];
    (0..12)
        .flat_map(|round| [step(if round < 4 { 4 } else { round % 4 }, round), step(4 + round % 3, round)])
        .flatten()
        .collect()
}

/// Whatever is stored, nothing traps and every request gets an answer.
pub fn run(proxy: &Proxy, configuration: &str, script: &[u8]) {
    for &[action, first, second, third, ref bytes @ ..] in script.as_chunks::<STEP>().0.iter().take(MOST_STEPS) {
        let place = usize::from(u16::from_le_bytes([second, third]));
        match action % 8 {
            0 => edit(proxy, first, |value| overwrite(value, place, &bytes[..1])),
            1 | 2 => edit(proxy, first, |value| overwrite(value, place, bytes)),
            3 => edit(proxy, first, |value| value.resize(place % 2_048, bytes[0])),
            4 | 5 => burst(proxy, first, second),
            6 => proxy.advance(Duration::from_millis(place as u64)),
            _ => {
                // With another name the rule leaves its regions behind, to be emptied.
                let name = format!(r#""name": "a{}""#, if first % 2 == 0 { "" } else { "2" });
                proxy.reload(configuration.replace(r#""name": "a""#, &name)).unwrap();
            }
        }
    }
}

fn edit(proxy: &Proxy, which: u8, change: impl FnOnce(&mut Vec<u8>)) {
    let keys = proxy.shared_data_size().0;
    proxy.edit_shared_value(usize::from(which) % keys.max(1), change);
}

fn overwrite(value: &mut [u8], place: usize, bytes: &[u8]) {
    let start = place % value.len().max(1);
    value[start..].iter_mut().zip(bytes).for_each(|(old, new)| *old = *new);
}

/// Four requests at once. Each bit of `failures` fails one.
fn burst(proxy: &Proxy, user: u8, failures: u8) {
    let calls = [0, 1, 1, 2].map(|path| {
        let request = Request::new(if user % 8 == 7 { "POST" } else { "GET" }, &format!("/{path}"));
        proxy.send(request.header("x-user", format!("{user}.{path}")).header("x-envoy-attempt-count", path.to_string()))
    });
    proxy.advance(Duration::from_millis(10));
    for (index, call) in calls.iter().enumerate() {
        let response = if failures >> index & 1 == 1 {
            Response::new(503).header("retry-after", "1")
        } else {
            ok().header("vary", "x-user")
        };
        finish(proxy, call, response, Duration::from_secs(2)).expect("the request hangs");
    }
}
