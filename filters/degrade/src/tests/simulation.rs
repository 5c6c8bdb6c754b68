//! Seeded races of many callers on a small store, with a failing host.

use std::cell::RefCell;
use std::rc::Rc;

use seawall_sim::{Action, Faults};
use serde_json::json;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

/// Each page names the URL, caller and variant that it was made for, and has a length of its own.
fn visit(random: &mut fastrand::Rng, is_shared: bool, copies: &Rc<RefCell<usize>>) -> (usize, Action) {
    let (worker, url, user, size) = (random.usize(..4), random.u8(..6), random.u8(..3), random.u8(..2));
    let (fate, padding) = (random.u8(..20), " ".repeat(random.usize(..900)));
    let copies = Rc::clone(copies);
    let action = move |proxy: &Proxy| {
        let method = if fate == 0 { "PUT" } else { "GET" };
        let request = Request::new(method, &format!("/{url}")).header("x-user", user.to_string());
        let call = proxy.send_to(worker, request.header("x-size", size.to_string()));
        let expected = if is_shared { format!("{url} {size}") } else { format!("{url} {size} {user}") };
        let good = page(&format!("{expected}{padding}")).header("vary", "x-size");
        if !call.is_upstream() {
            return;
        }
        match fate {
            0 => call.respond(Response::new(204)),
            1 if is_shared => call.respond(page("secret").header("cache-control", "private")),
            2 => {
                call.respond_headers(good);
                call.chunk("cut");
                call.cut_off();
            }
            3..12 => call.respond(good),
            _ => call.respond(Response::new(503)),
        }
        if let Some(copy) = call.response().filter(|response| response.reason() == Some("stale")) {
            assert_eq!(text(&copy).trim_end(), expected);
            *copies.borrow_mut() += 1;
        }
    };
    (worker, Box::new(action))
}

#[test]
fn no_race_or_fault_gives_a_caller_another_page_or_breaks_the_limit() {
    let copies = Rc::default();
    for seed in 0..60 {
        let is_shared = seed % 2 == 0;
        let audience = if is_shared { "everyone" } else { "header.x-user" };
        let rule = document(json!({"audience": audience, "refresh_every": "0s", "max_storage": "8KiB"}));
        let proxy = Proxy::try_start(KINDS, &rule, 4, seed).unwrap();
        // A failed hostcall can leave the old value of one copy beside its new one.
        let (failure, limit) = if seed % 3 == 0 { (0.03, 8_192 + 1_280) } else { (0.0, 8_192) };
        let mut random = fastrand::Rng::with_seed(seed);
        for round in 0..20 {
            proxy.set_faults(Faults { failure, conflict: 0.1 });
            proxy.race((0..16).map(|_| visit(&mut random, is_shared, &copies)).collect::<Vec<_>>());
            proxy.set_faults(Faults::default());
            assert!(metric(&proxy, "stored_bytes") <= limit, "seed {seed}");
            wait(&proxy, random.u64(1..3_000));
            if round == 10 {
                proxy.kill(1, &rule).unwrap();
                proxy.reload(&rule).unwrap();
            }
        }
    }
    assert!(*copies.borrow() > 500, "{}", copies.borrow());
}

#[test]
fn a_failing_host_never_lets_a_private_page_be_stored() {
    let proxy = start(json!({}));
    for n in 0..1_000 {
        let request = || Request::get(&format!("/{n}"));
        proxy.set_faults(Faults { failure: 0.1, conflict: 0.0 });
        if n % 2 == 0 {
            proxy.call(request(), with_directives("private"));
        } else {
            proxy.call(request().header("cookie", "id=ada"), page("ada's"));
        }
        proxy.set_faults(Faults::default());
        assert_eq!(copy_for(&proxy, request()), None);
    }
}
