//! The canary filter in real Envoy, with four workers. Tests ask which upstream answered: a header
//! alone proves nothing.

mod guard;
mod lanes;
mod picking;
mod recipes;
mod switches;

use seawall_harness::{Client, Config, Reply, Request, Upstream};

/// An upstream for each of the lanes `stable` and `canary`, which answers with its lane's name.
struct Versions {
    stable: Upstream,
    canary: Upstream,
}

impl Versions {
    async fn start() -> Self {
        Self { stable: named("stable").await, canary: named("canary").await }
    }

    fn behind(&self, config: Config) -> Config {
        config.upstream(&self.stable).cluster("canary", &self.canary).route(
            "{ match: { prefix: /, headers: [{ name: x-lane, string_match: { exact: canary } }] },
               route: { cluster: canary } }",
        )
    }
}

async fn named(name: &'static str) -> Upstream {
    Upstream::start(Reply::ok().body(name)).await
}

fn user(path: &str, id: impl ToString) -> Request {
    Request::get(path).header("x-user-id", id.to_string())
}

async fn answerer(client: &Client, request: Request) -> String {
    client.send(request).await.text()
}
