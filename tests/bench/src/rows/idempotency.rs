//! The idempotency filter on its local store. The drill `etcd-capacity` measures etcd.

use seawall_harness::Config;

use crate::row::Row;
use crate::workload::{MINIMAL, Workload};

const DOCUMENT: &str = "
    idempotency:
      rules:
        - { name: pay, audience: header.x-user-id, store: local, compare_body: length }";

const PAYMENTS: Workload = Workload {
    name: "payments by 1,000 users, each with a new Idempotency-Key",
    request: |n| {
        format!(
            "POST /pay HTTP/1.1\r\nhost: shop.test\r\nx-user-id: {}\r\nidempotency-key: {n:032x}\r\n\
             content-length: 0\r\n\r\n",
            n % 1000
        )
    },
    ..MINIMAL
};

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("idempotency, passing reads", || Config::modules(DOCUMENT)),
        Row::new("idempotency, new keys", || Config::modules(DOCUMENT)).under(&[PAYMENTS]),
    ]
}
