//! Requests that end early, or that a change of configuration overtakes, give back what they hold.

use seawall_harness::{Gate, Reply, Request};

use crate::rig::{DOCUMENT, Rig, SLOTS};

pub async fn check(rig: &Rig) {
    another_filter_answers(rig).await;
    the_client_resets_mid_upload(rig).await;
    the_client_leaves_before_or_during_the_response(rig).await;
    the_upstream_breaks_off(rig).await;
    the_configuration_changes_mid_request(rig).await;
}

async fn another_filter_answers(rig: &Rig) {
    for header in ["x-stop-before", "x-stop-after"] {
        let tally = rig.envoy.load(12, 4, |_| Request::get("/").header(header, "1")).await;
        assert_eq!(tally.status(418), 12, "{header}: {tally:?}");
    }
    rig.assert_no_slot_is_held().await;
}

async fn the_client_resets_mid_upload(rig: &Rig) {
    rig.upstream.set(Reply::ok());
    for client in [rig.envoy.listener(0).clone(), rig.envoy.http2()] {
        assert!(client.try_send(Request::post("/").chunk("half").cut_off()).await.is_err());
    }
    rig.assert_no_slot_is_held().await;
}

async fn the_client_leaves_before_or_during_the_response(rig: &Rig) {
    let Rig { envoy, upstream } = rig;
    for client in [envoy.listener(0).clone(), envoy.http2()] {
        upstream.set(Reply::hang());
        // More than there are slots, so that some leave from the queue.
        let calls: Vec<_> = (0..SLOTS + 4).map(|_| client.spawn(Request::get("/"))).collect();
        upstream.wait_for_in_flight(SLOTS).await;
        envoy.wait_for_stat("http.ingress.downstream_rq_active", calls.len() as u64).await;
        drop(calls);
        envoy.wait_for_stat("http.ingress.downstream_rq_active", 0).await;
        upstream.wait_for_in_flight(0).await;

        upstream.set(Reply::ok().chunk("half").wait(&Gate::new()));
        let mut download = client.open(Request::get("/")).await;
        assert_eq!(download.chunk().await.unwrap(), "half");
        drop(download);
        upstream.wait_for_in_flight(0).await;
    }
    rig.assert_no_slot_is_held().await;
}

async fn the_upstream_breaks_off(rig: &Rig) {
    rig.upstream.set(Reply::reset());
    assert_eq!(rig.envoy.get("/reset").await.status, 503);
    rig.upstream.set(Reply::ok().chunk("half").cut_off());
    assert!(rig.envoy.try_send(Request::get("/cut")).await.is_err());
    rig.assert_no_slot_is_held().await;
}

async fn the_configuration_changes_mid_request(rig: &Rig) {
    let Rig { envoy, upstream } = rig;
    // A top-level key changes the document of every module, and none of their rules.
    let same_rules = format!("max_memory: 32MiB{DOCUMENT}");
    let other_rules = DOCUMENT.replace("name: ", "name: new-");
    for document in [&same_rules, &other_rules] {
        let gate = Gate::new();
        upstream.set(Reply::ok().body("whole").after(&gate));
        let calls: Vec<_> = (0..SLOTS + 4).map(|_| envoy.spawn(Request::post("/"))).collect();
        upstream.wait_for_in_flight(SLOTS).await;
        envoy.wait_for_stat("http.ingress.downstream_rq_active", calls.len() as u64).await;

        envoy.push(document).await;
        gate.open();
        for call in calls {
            assert_eq!(call.response().await.text(), "whole");
        }
        rig.assert_no_slot_is_held().await;
    }
}
