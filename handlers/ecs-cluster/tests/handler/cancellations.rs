//! Cancelled operations, and reads that mislead.

use crate::*;
use stackhand::secs;
use stackhand_sim::Quirk;
use stackhand_test::{Fault, check_cancellations};

#[tokio::test(start_paused = true)]
async fn a_cancellation_at_any_call_leaves_no_cluster_behind() {
    let world = || {
        let ecs = Ecs::new();
        let config = ecs.config();
        (config, move || {
            let created = ecs.requests("CreateCluster");
            let names = created.iter().map(|it| it["clusterName"].as_str().unwrap().to_owned());
            let is_active = |name: &String| ecs.cluster(name).unwrap()["status"] == "ACTIVE";
            names.filter(is_active).collect::<std::collections::BTreeSet<_>>()
        })
    };
    check_cancellations(EcsCluster::new, world, &[plain(), json!({})]).await;
    check_cancellations(EcsCluster::new, world, &[json!({}), plain()]).await;
}

#[tokio::test(start_paused = true)]
async fn no_one_read_that_misses_the_cluster_ends_an_update_or_a_delete() {
    for (protocol, nth) in Protocol::all().flat_map(|it| (0..4).map(move |nth| (it, nth))) {
        // The first answer that the stack ever had says that there is no such cluster.
        let missing = || Fault::stale("DescribeClusters", secs(3600)).after(nth).times(1);
        let ecs = account(1);
        let mut stack = created(protocol, &ecs, plain()).await.fault(missing());
        ok(stack.update(with_fleet()).await);
        ok(stack.fault(missing()).delete().await);
        assert_eq!(live(&ecs)["status"], "INACTIVE", "{protocol:?} {nth}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_cluster_is_deleted_however_late_ecs_shows_it() {
    for (protocol, lag) in Protocol::all().flat_map(|it| [10, 60, 280].map(|lag| (it, lag))) {
        let ecs = Ecs::new().with(Quirk::StaleReads(secs(lag)));
        let mut stack = stack(protocol, &ecs);
        let created = stack.cancel_after(secs(5)).create(plain()).await;
        assert!(created.succeeded() || created.was_cancelled(), "{created}");
        ok(stack.delete().await);
        stack.settle().await;
        assert_eq!(live(&ecs)["status"], "INACTIVE", "{protocol:?} {lag}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_namespace_must_show_before_the_update_passes() {
    let ecs = Ecs::new().with(Quirk::StaleReads(secs(30)));
    let namespace = |name| with(json!({"ServiceConnectDefaults": {"Namespace": name}}));
    let mut stack = created(Protocol::Registry, &ecs, namespace("old")).await;
    let updated = ok(stack.update(namespace("new")).await);
    assert!((secs(30)..secs(40)).contains(&updated.elapsed()), "{updated}");
}

#[tokio::test(start_paused = true)]
async fn a_lost_cluster_is_removed_although_the_stamp_has_no_tag_of_its_own() {
    for logical_id in ["Cluster".to_owned(), "C".repeat(240)] {
        let ecs = Ecs::new();
        let stack = stack(Protocol::Custom, &ecs).named("demo", &logical_id);
        let mut stack = stack.fault(Fault::crash_after("CreateCluster"));
        assert!(stack.cancel_after(secs(5)).create(numbered_tags("k", 49)).await.was_cancelled());
        ok(stack.delete().await);
        stack.settle().await;
        assert_eq!(live(&ecs)["status"], "INACTIVE", "{logical_id}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_update_changes_nothing_and_its_rollback_succeeds() {
    let everything = everything();
    let each = everything.as_object().unwrap().iter().filter(|(key, _)| {
        !matches!(key.as_str(), "ClusterName" | "DefaultCapacityProviderStrategy")
    });
    let versions = each.map(|(key, value)| with(json!({ key: value }))).chain([everything.clone()]);
    for (from, to) in versions.flat_map(|it| [(plain(), it.clone()), (it, plain())]) {
        let ecs = account(0);
        let mut stack = created(Protocol::Custom, &ecs, from).await.fault(Fault::deny("PutItem"));
        let before = mapped(&mut stack).await;
        let refused = stack.update(to.clone()).await;
        assert!(!refused.succeeded() && changes(&refused).is_empty(), "{refused} for {to}");
        ok(stack.roll_back().await);
        assert_eq!(mapped(&mut stack).await, before);
    }
}

async fn mapped(stack: &mut Stack) -> Value {
    ok(stack.read().await).model().clone()
}
