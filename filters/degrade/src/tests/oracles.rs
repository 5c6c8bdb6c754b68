//! Generated cases, checked against independent libraries.

use std::time::{Duration as StdDuration, UNIX_EPOCH};

use seawall_core::{UnixTime, http_date};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn dates_in_all_three_forms_agree_with_httpdate() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..5_000 {
        let seconds = random.u64(..if round % 2 == 0 { 3_155_760_000 } else { 253_402_300_800 });
        let modern = httpdate::fmt_http_date(UNIX_EPOCH + StdDuration::from_secs(seconds));
        let [weekday, day, month, year, time, _] = modern.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{modern}")
        };
        let long_weekdays = ["Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday"];
        let mut forms =
            vec![format!("{} {month} {:>2} {time} {year}", weekday.trim_end_matches(','), day.trim_start_matches('0'))];
        if year < "2070" {
            forms.push(format!(
                "{}, {day}-{month}-{} {time} GMT",
                long_weekdays[(seconds / 86_400 % 7) as usize],
                year.split_at(2).1
            ));
        }
        for form in forms.iter().chain([&modern]) {
            let expected = httpdate::parse_http_date(form).unwrap().duration_since(UNIX_EPOCH).unwrap().as_secs();
            assert_eq!(
                http_date::parse(form.as_bytes()),
                Some(UnixTime::ZERO + Duration::from_secs(expected)),
                "{form}"
            );
        }
    }
    for garbage in ["", "0", "-1", "Sun, 06 Nov 1994 08:49:37 PST", "Sun, 06 Nov 1994 24:00:00 GMT", "Sun, 06 Nov 1994"]
    {
        assert_eq!(http_date::parse(garbage.as_bytes()), None, "{garbage}");
    }
}

/// We may be stricter than the library, but never laxer. Where no directive forbids it, we agree.
#[test]
fn nothing_is_stored_or_fresh_that_http_cache_semantics_forbids() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut hits = 0;
    for _ in 0..3_000 {
        let mut pick = |options: &[&'static str]| random.choice(options).copied().unwrap();
        let directives = [
            pick(&["max-age=0", "max-age=20", "max-age=50"]),
            pick(&["", "", "s-maxage=0", "s-maxage=30"]),
            pick(&["", "", "public", "private"]),
            pick(&["", "", "", "", "no-store", "no-cache", "must-revalidate"]),
        ];
        let directives = directives.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(", ");
        let answered =
            [("cache-control", &*directives), ("age", pick(&["0", "15"])), ("vary", pick(&["x-a", "x-b", "x-b", "*"]))];
        let asked = [(pick(&["x-b", "x-c", "x-c", "authorization"]), "1"), ("x-a", "1")];
        let asked_later = [("x-a", pick(&["1", "2"]))];
        let (is_shared, status, seconds) = (random.bool(), [200, 200, 301, 404][random.usize(..4)], random.u64(..60));

        let to_http = |headers: &[(&str, &str)]| {
            let request = headers.iter().fold(http::Request::get("/"), |all, (name, value)| all.header(*name, *value));
            request.body(()).unwrap()
        };
        let response = answered.iter().fold(http::Response::builder(), |all, (name, value)| all.header(*name, *value));
        let options = http_cache_semantics::CacheOptions { shared: is_shared, ..Default::default() };
        let response = response.status(status).body(()).unwrap();
        let policy = http_cache_semantics::CachePolicy::new_options(&to_http(&asked), &response, UNIX_EPOCH, options);
        let later = policy.before_request(&to_http(&asked_later), UNIX_EPOCH + StdDuration::from_secs(seconds));
        let may_hit = policy.is_storable() && later.satisfies_without_revalidation();

        let proxy = start(json!({"audience": if is_shared { "everyone" } else { "ip" }, "fresh_for": "1h"}));
        let to_sim =
            |headers: &[(&str, &str)]| headers.iter().fold(get(), |all, (name, value)| all.header(name, value));
        let response = answered.iter().fold(Response::new(status), |all, (name, value)| all.header(name, value));
        warm(&proxy, to_sim(&asked), response.body("page"));
        wait(&proxy, seconds * 1_000);
        let is_hit = proxy.send(to_sim(&asked_later)).is_done();

        let case = format!("{asked:?} {status} {answered:?} {asked_later:?} after {seconds} s, shared: {is_shared}");
        assert!(policy.is_storable() || metric(&proxy, "stored") == 0, "{case}");
        // The library never calls a `must-revalidate` response fresh, though RFC 9111, 5.2.2.2 does.
        assert!(may_hit || !is_hit || directives.contains("must-revalidate"), "{case}");
        let is_stricter =
            status == 404 || (is_shared && asked[0].0 == "authorization" && !directives.contains("public"));
        assert!(is_hit || !may_hit || is_stricter, "{case}");
        hits += usize::from(is_hit);
    }
    assert!(hits > 100, "{hits}");
}
