//! `seawall switch` on real etcd.

use seawall_harness::{Config, Etcd, Port, Ran, Reply, Upstream, eventually, seawall};
use serde_json::{Value, json};

const FOLDER: &str = "/seawall/shop/switches";

const SHOP: &str = "
fleet: { etcd: { cluster: etcd, prefix: /seawall/shop } }
plans:
  quiet: { circuit_breaker.search: { force: open } }
circuit_breaker:
  rules:
    - { name: pay, match: { path: /pay } }
    - { name: search, match: { path: /search }, open_for: 5s, max_open_for: 1m }";

/// `--config -` gives it `SHOP`.
async fn switch(etcd: &Etcd, line: &str) -> Ran {
    let member = format!("SEAWALL_ETCD={}", etcd.addresses()[0]);
    let start = [&member, "SEAWALL_PREFIX=/seawall/shop/", "switch"];
    seawall(&start.into_iter().chain(line.split(' ')).collect::<Vec<_>>(), SHOP).await
}

async fn done(etcd: &Etcd, line: &str) -> Ran {
    let ran = switch(etcd, line).await;
    assert_eq!(ran.code, 0, "{line}: {ran:#?}");
    ran
}

/// Each as `NAME STATE`.
async fn states(etcd: &Etcd) -> Vec<String> {
    let show = |one: &Value| format!("{} {}", one["name"].as_str().unwrap(), one["state"].as_str().unwrap());
    done(etcd, "list --json --config -").await.json().as_array().unwrap().iter().map(show).collect()
}

#[tokio::test]
async fn switches_reach_a_proxy_and_show_in_top() {
    let (mut etcd, upstream) = (Etcd::start(1).await, Upstream::start(Reply::ok()).await);
    let config = Config::modules(SHOP).grpc_cluster("etcd", &etcd.addresses(), "{}");
    let envoy = config.upstream(&upstream).workers(1).start().await;
    let gives = async |path, status| {
        eventually(&format!("{path} gives {status}"), async || envoy.get(path).await.status == status).await;
    };
    let top_shows = async |text: &str| {
        let arguments = ["top", &envoy.admin().address().to_string(), "--once", "-i", "100ms"];
        eventually(&format!("top shows {text}"), async || seawall(&arguments, "").await.out.contains(text)).await;
    };

    done(&etcd, "set circuit_breaker.pay.force open --for 30m --config -").await;
    done(&etcd, "set plans.quiet").await;
    let unchecked = done(&etcd, "set circuit_breaker.absent.force open").await;
    assert!(unchecked.err.contains("not checked"), "{unchecked:#?}");
    gives("/pay", 503).await;
    gives("/search", 503).await;
    top_shows("1 INVALID  in force:  circuit_breaker.pay.force  plans.quiet").await;
    top_shows("OPEN  SWITCHED force").await;
    let listed = ["circuit_breaker.absent.force invalid", "circuit_breaker.pay.force active", "plans.quiet active"];
    assert_eq!(states(&etcd).await, listed);

    done(&etcd, "clear plans.quiet circuit_breaker.absent.force").await;
    gives("/search", 200).await;
    done(&etcd, "set circuit_breaker.pay.force open --for 1s").await;
    gives("/pay", 200).await;
    top_shows("Switches   none").await;
    assert_eq!(states(&etcd).await, ["circuit_breaker.pay.force expired"]);
    etcd.kill(0);
    top_shows("NO ETCD").await;
}

#[tokio::test]
async fn bad_switches_are_refused_and_old_ones_go() {
    let etcd = Etcd::start(1).await;
    done(&etcd, "set circuit_breaker.search.open_for 30s").await;
    for (line, problem) in [
        ("circuit_breaker.pay.forse open --config -", "did you mean `force`?"),
        ("circuit_breaker.pai.force open --config -", "did you mean `circuit_breaker.pay`?"),
        ("circuit_breaker.pay.force ajar --config -", "unknown value"),
        ("circuit_breaker.search.max_open_for 10s --config -", "open_for"),
        ("deadline.all.timeout 1s --config -", "no such section"),
        ("plans.quite --config -", "did you mean `quiet`?"),
        ("plans.quiet off", "takes no value"),
        ("circuit_breaker.pay.force", "has no value"),
        ("circuit_breaker.pay.key ip", "cannot be switched"),
        ("circuit-breaker.pay.force open", "did you mean `circuit_breaker`?"),
        (&format!("degrade.a.fallback {}", "x".repeat(2_000)), "use a shorter value"),
        ("plans.quiet --config - --prefix /seawall/bank", "correct the prefix"),
    ] {
        let ran = switch(&etcd, &format!("set {line}")).await;
        assert!(ran.code != 0 && ran.err.contains(problem), "{line}: {ran:#?}");
    }

    etcd.put(&format!("{FOLDER}/junk\x1b"), "by hand").await;
    etcd.put(&format!("{FOLDER}/plans.old"), r#"{"version":1,"expires_at":1000}"#).await;
    let kept = ["circuit_breaker.search.open_for active", r"junk\x1b invalid"];
    assert_eq!(states(&etcd).await, [kept[0], kept[1], "plans.old expired"]);
    done(&etcd, "set plans.quiet --for 1h").await;
    assert_eq!(states(&etcd).await, [kept[0], kept[1], "plans.quiet active"]);
    let lease = etcd.call("lease/leases", &json!({})).await["leases"][0].take();
    let lease = etcd.call("lease/timetolive", &json!({ "ID": lease["ID"], "keys": true })).await;
    assert_eq!((&lease["grantedTTL"], lease["keys"].as_array().unwrap().len()), (&json!("4200"), 1));

    let cleared = switch(&etcd, r"clear junk\x1b plans.quite --json").await;
    assert_eq!((cleared.code, cleared.json()), (1, json!({ "cleared": [r"junk\x1b"], "not_set": ["plans.quite"] })));
    done(&etcd, "set plans.theirs --prefix /seawall/shop2").await;
    done(&etcd, "clear --all").await;
    assert_eq!(states(&etcd).await, [""; 0]);
    assert!(done(&etcd, "list --prefix /seawall/shop2").await.out.contains("plans.theirs"));
}

#[tokio::test]
async fn it_tries_each_member_and_logs_in() {
    let (etcd, gone) = (Etcd::start(1).await, Port::reserve());
    done(&etcd, &format!("set plans.quiet --etcd {},http://{}", gone.address(), etcd.addresses()[0])).await;
    let ran = switch(&etcd, &format!("list --etcd {}", gone.address())).await;
    assert!(ran.code == 2 && ran.err.contains(&format!("etcd at {}: ", gone.address())), "{ran:#?}");

    etcd.call("auth/user/add", &json!({ "name": "root", "password": "a:b" })).await;
    etcd.call("auth/role/add", &json!({ "name": "root" })).await;
    etcd.call("auth/user/grant", &json!({ "user": "root", "role": "root" })).await;
    etcd.call("auth/enable", &json!({})).await;
    assert!(switch(&etcd, "list").await.err.contains("give --user"));
    assert!(switch(&etcd, "list --user root:wrong").await.err.contains("authentication failed"));
    assert!(done(&etcd, "list --user root:a:b").await.out.contains("plans.quiet"));
}
