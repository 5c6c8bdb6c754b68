//! Corrupt bytes in each filter's shared state.

#![no_main]

use seawall_fuzz::documents::STATEFUL;
use seawall_fuzz::storage;
use seawall_sim::Proxy;

seawall_fuzz::target!(check, (0..STATEFUL.len() as u8).map(|which| [vec![which], storage::seed()].concat()));

fn check(input: &[u8]) {
    let Some((which, script)) = input.split_first() else { return };
    let configuration = STATEFUL[usize::from(*which) % STATEFUL.len()];
    storage::run(&Proxy::start(seawall_all::FILTERS, configuration, 2), configuration, script);
}
