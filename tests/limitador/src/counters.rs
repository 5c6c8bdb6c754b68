//! Limitador's counters in Redis. The crate's own Redis storage does not compile without its RocksDB
//! storage, a long C++ build. This keeps what a client can tell of it: a read and then, in a second
//! round trip, an increment, with the window starting at the first hit.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use limitador::counter::Counter;
use limitador::limit::Limit;
use limitador::storage::{AsyncCounterStorage, Authorization, StorageErr};
use redis::aio::MultiplexedConnection;
use redis::{AsyncCommands, Client, RedisResult};

/// Only Limitador can make a `StorageErr`. A panic resets the call's stream, which fails it too.
const REDIS_ANSWERS: &str = "Redis answers";

pub struct RedisCounters(MultiplexedConnection);

impl RedisCounters {
    pub async fn connect(url: &str) -> RedisResult<Self> {
        Client::open(url)?.get_multiplexed_async_connection().await.map(Self)
    }

    async fn remaining(&self, counter: &Counter) -> u64 {
        let count: Option<u64> = self.0.clone().get(key(counter)).await.expect(REDIS_ANSWERS);
        counter.max_value().saturating_sub(count.unwrap_or(0))
    }
}

fn key(counter: &Counter) -> String {
    let limit = counter.limit();
    let conditions: BTreeSet<_> = limit.conditions().into_iter().collect();
    format!("{:?}", (limit.namespace(), limit.seconds(), conditions, counter.set_variables()))
}

#[async_trait]
impl AsyncCounterStorage for RedisCounters {
    async fn is_within_limits(&self, counter: &Counter, delta: u64) -> Result<bool, StorageErr> {
        Ok(delta <= self.remaining(counter).await)
    }

    async fn update_counter(&self, counter: &Counter, delta: u64) -> Result<(), StorageErr> {
        let (key, mut commands) = (key(counter), redis::pipe());
        commands.atomic().cmd("SET").arg(&key).arg(0).arg("NX").arg("EX").arg(counter.window().as_secs());
        commands.incr(&key, delta).exec_async(&mut self.0.clone()).await.expect(REDIS_ANSWERS);
        Ok(())
    }

    async fn check<'a>(&self, counters: &mut Vec<Counter>, delta: u64) -> Result<Authorization, StorageErr> {
        let mut verdict = Authorization::Ok;
        for counter in counters {
            let remaining = self.remaining(counter).await;
            counter.set_remaining(remaining);
            if delta > remaining {
                verdict = Authorization::Limited(counter.limit().name().map(Into::into));
            }
        }
        Ok(verdict)
    }

    async fn check_and_update<'a>(&self, counters: &mut Vec<Counter>, delta: u64) -> Result<Authorization, StorageErr> {
        let verdict = self.check(counters, delta).await?;
        if matches!(verdict, Authorization::Ok) {
            for counter in counters {
                self.update_counter(counter, delta).await?;
            }
        }
        Ok(verdict)
    }

    async fn get_counters(&self, _: &HashSet<Arc<Limit>>) -> Result<HashSet<Counter>, StorageErr> {
        unimplemented!("only Limitador's HTTP API lists counters")
    }

    async fn delete_counters(&self, _: &HashSet<Arc<Limit>>) -> Result<(), StorageErr> {
        unimplemented!("the front never removes a limit")
    }

    async fn clear(&self) -> Result<(), StorageErr> {
        unimplemented!("the front never removes a limit")
    }
}
