//! A query reads as a form library reads it, and no cookie hides another.

#![no_main]

use seawall_core::path::query_value;
use seawall_fuzz::{exchange, lines, ok, start};
use seawall_sim::Request;

const CONFIGURATION: &str = r#"{"canary": {"rules": [
    {"name": "a", "lane": "tester", "match": {"cookie.tester": "ada"}},
    {"name": "b", "lane": "new", "percent": 50, "key": "query.id", "anonymous": {"cookie": "id"}}]}}"#;

seawall_fuzz::target!(check, ["%69d=a+b%2B&id=2&flag\na=\"b\"; id = 0123abcd;c", "a=%ff&id\nid=; tester=\"bob\""]);

fn check(input: &[u8]) {
    let [query, cookies] = lines(input);
    let expected = form_urlencoded::parse(query).find(|(name, _)| name == "id").map(|(_, value)| value.into_owned());
    assert_eq!(query_value(query, "id").map(|value| String::from_utf8_lossy(&value).into_owned()), expected);

    let proxy = start(CONFIGURATION);
    let request = Request::get("/").header(":path", [b"/?", query].concat());
    let response = exchange(&proxy, request.clone().header("cookie", cookies), ok());
    if let Some(cookie) = response.text("set-cookie") {
        let id = cookie.strip_prefix("id=").and_then(|rest| rest.split(';').next()).unwrap();
        assert!(!id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric()), "{cookie}");
    }
    if !cookies.windows(6).any(|word| word == b"tester") {
        let call = proxy.send(request.header("cookie", [cookies, b"; tester=ada"].concat()));
        assert_eq!(call.sent("x-lane").unwrap(), "tester");
    }
}
