//! The bytes that the client and the upstream send.

/// HTTP/1.1 on the wire. Bodies need a `content-length`.
#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    /// A row's nth request.
    pub request: fn(u64) -> String,
    pub response: fn() -> String,
    /// How many requests a row gets before it is measured: enough to fill its tables.
    pub warm_up: u64,
    /// How many requests a row gets in each round: about ten milliseconds' worth.
    pub round: u64,
}

impl PartialEq for Workload {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

pub const MINIMAL: Workload = Workload {
    name: "minimal request, one user",
    request: |_| "GET /api/items HTTP/1.1\r\nhost: shop.test\r\nx-user-id: 1\r\n\r\n".into(),
    response: || "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok".into(),
    warm_up: 2_000,
    round: 320,
};

pub const BROWSER: Workload = Workload {
    name: "browser headers, 1,000 users, 100 URLs, 1 KiB responses",
    request: browser_request,
    response: json_response,
    ..MINIMAL
};

fn browser_request(n: u64) -> String {
    let (user, item) = (n * 7 % 1000, n / 3 % 100);
    format!(
        "GET /api/items/{item}?view=full HTTP/1.1\r\n\
         host: shop.test\r\n\
         sec-ch-ua: \"Chromium\";v=\"130\", \"Google Chrome\";v=\"130\", \"Not?A_Brand\";v=\"99\"\r\n\
         sec-ch-ua-mobile: ?0\r\n\
         sec-ch-ua-platform: \"Windows\"\r\n\
         user-agent: Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 \
         (KHTML, like Gecko) Chrome/130.0.0.0 Safari/537.36\r\n\
         accept: application/json, text/plain, */*\r\n\
         sec-fetch-site: same-origin\r\n\
         sec-fetch-mode: cors\r\n\
         sec-fetch-dest: empty\r\n\
         referer: https://shop.test/catalog/shoes?page=2\r\n\
         accept-encoding: gzip, deflate, br, zstd\r\n\
         accept-language: en-GB,en-US;q=0.9,en;q=0.8\r\n\
         cookie: session={user:032x}; _ga=GA1.1.1043128877.1700000000; theme=dark; consent=1\r\n\
         x-user-id: user-{user}\r\n\r\n"
    )
}

fn json_response() -> String {
    format!(
        "HTTP/1.1 200 OK\r\n\
         content-type: application/json\r\n\
         cache-control: public, max-age=60\r\n\
         etag: \"5d8c72a5edda8\"\r\n\
         vary: accept-encoding\r\n\
         content-length: 1024\r\n\r\n\"{}\"",
        "x".repeat(1022)
    )
}
