//! Baggage names one lane, ours, keeps its other members, and is the same after a second hop.

#![no_main]

use seawall_fuzz::{add_headers, lines, start};
use seawall_sim::Request;

const CONFIGURATION: &str = r#"{"canary": {"inherit_from": {"ip": "10.0.0.0/8"}}}"#;

seawall_fuzz::target!(check, ["a=1;p, x-lane = canary;q=2,b=%20\nX%2DLane=other", "a=1,,\n\ncanary-2.b"]);

fn check(input: &[u8]) {
    let proxy = start(CONFIGURATION);
    let mut request = Request::get("/");
    add_headers(&mut request.headers, &["baggage", "baggage", "x-lane"], &lines::<3>(input));
    assert_eq!(proxy.send(request.clone()).sent("x-lane").unwrap(), "stable");

    let first = proxy.send(request.clone().from("10.0.0.1:1000"));
    let (lane, sent) = (first.sent("x-lane").unwrap(), first.request());
    assert!(lane.len() <= 63 && lane.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)));
    let after = members(&sent);
    assert_eq!(after[0], format!("x-lane={lane}").as_bytes());
    assert!(!after[1..].iter().any(|member| member.to_ascii_lowercase().starts_with(b"x-lane=")));
    let is_unrelated = |member: &&[u8]| !member.is_empty() && !member.iter().any(|byte| b"xX%".contains(byte));
    assert!(members(&request).into_iter().filter(is_unrelated).eq(after.iter().copied().filter(is_unrelated)));

    let mut onward = sent.clone();
    onward.headers.remove("x-lane");
    assert_eq!(members(&proxy.send(onward).request()), after);
}

fn members(request: &Request) -> Vec<&[u8]> {
    request
        .headers
        .get_all("baggage")
        .flat_map(|list| list.split(|&byte| byte == b','))
        .map(<[u8]>::trim_ascii)
        .collect()
}
