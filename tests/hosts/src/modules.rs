//! Compiles each module once for all tests.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use wasmtime::{Config, Engine, Module, Strategy};

static ENGINE: LazyLock<Engine> =
    LazyLock::new(|| Engine::new(Config::new().strategy(Strategy::Winch)).expect("Winch supports this machine"));

static COMPILED: Mutex<BTreeMap<String, Arc<OnceLock<Module>>>> = Mutex::new(BTreeMap::new());

pub fn compiled(name: &str) -> Module {
    let slot = Arc::clone(COMPILED.lock().unwrap().entry(name.into()).or_default());
    let compile = || {
        let path = format!("{}/../../dist/{name}.wasm", env!("CARGO_MANIFEST_DIR"));
        let bytes = std::fs::read(&path).unwrap_or_else(|error| panic!("{path}: {error}; run `make modules`"));
        Module::new(&ENGINE, bytes).unwrap_or_else(|error| panic!("{path}: {error:?}"))
    };
    slot.get_or_init(compile).clone()
}
