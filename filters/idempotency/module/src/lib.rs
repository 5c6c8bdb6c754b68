#![cfg(target_arch = "wasm32")]

seawall_host::module!(&[seawall_host::Kind::of::<seawall_idempotency::Idempotency>()]);
