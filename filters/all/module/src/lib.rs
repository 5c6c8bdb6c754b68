#![cfg(target_arch = "wasm32")]

seawall_host::module!(seawall_all::FILTERS);
