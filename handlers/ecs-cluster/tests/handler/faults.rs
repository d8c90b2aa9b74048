use crate::*;
use stackhand_test::{Fault, check_contract, check_crashes};
use std::collections::BTreeSet;

#[tokio::test(start_paused = true)]
async fn the_contract_holds() {
    let input = |text| serde_json::from_str::<Value>(text).unwrap();
    let create = input(include_str!("../../inputs/inputs_1_create.json"));
    let update = input(include_str!("../../inputs/inputs_1_update.json"));
    check_contract(EcsCluster::new, &Ecs::new().config(), create, update).await;
    check_contract(EcsCluster::new, &account(2).config(), with_fleet(), everything()).await;
}

/// The SDK keeps one retry budget for each service and region of a process, which other tests use up. So
/// a test that needs the SDK's retries names a `region` of its own.
fn account_with_retry_budget(instances: usize, region: &str) -> Ecs {
    let ecs = Ecs::new().in_region("aws", region);
    ecs.add_fleet("main", Fleet::managed("fleet", instances));
    ecs
}

/// The cluster without its owner tag, whose token differs between runs, and the protected instances.
fn state(ecs: &Ecs) -> (Value, Vec<String>) {
    let mut cluster = live(ecs);
    cluster["tags"] = json!(tags(ecs));
    (cluster, ecs.protected_instances())
}

#[tokio::test(start_paused = true)]
async fn no_crash_lost_answer_or_duplicate_leaves_an_instance_protected() {
    let world = || {
        let ecs = account(1);
        (ecs.config(), move || state(&ecs))
    };
    check_crashes(EcsCluster::new, world, &[plain()]).await;
}

/// The exhaustive check above takes too long on a lifecycle with waits, so this one picks its calls.
#[tokio::test(start_paused = true)]
async fn a_crash_after_any_change_of_a_full_lifecycle_ends_the_same() {
    async fn states(mut stack: Stack, ecs: &Ecs) -> ([(Value, Vec<String>); 2], Vec<String>) {
        let made = ok(stack.create(numbered_tags("old", 1)).await);
        let updated = ok(stack.update(everything()).await);
        let after_update = state(ecs);
        // A fault strikes the first such call, which was the update's. The detach gets its own.
        let deleted =
            ok(stack.fault(Fault::crash_after("PutClusterCapacityProviders")).delete().await);
        let calls = [made, updated, deleted].map(|it| changes(&it).join(" ")).join(" ");
        ([after_update, state(ecs)], calls.split(' ').map(str::to_owned).collect())
    }
    for protocol in Protocol::all() {
        let ecs = account(2);
        let (expected, calls) = states(stack(protocol, &ecs), &ecs).await;
        assert_eq!((&expected[1].0["status"], expected[1].1.len()), (&json!("INACTIVE"), 0));
        for call in calls.into_iter().collect::<BTreeSet<_>>() {
            let ecs = account(2);
            let crashing = stack(protocol, &ecs).fault(Fault::crash_after(&call));
            assert_eq!(states(crashing, &ecs).await.0, expected, "{protocol:?} {call}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn protection_that_returns_just_before_the_drain_is_lifted_again() {
    let ecs = account_with_retry_budget(2, "eu-west-1");
    let stack = created(Protocol::Custom, &ecs, with_fleet()).await;
    // The drain hangs once, for long enough that ECS protects the instances again.
    let mut stack = stack.fault(Fault::hang("UpdateContainerInstancesState").times(1));
    let deleted = ok(stack.delete().await);
    let (lift, drain) = ("SetInstanceProtection", "UpdateContainerInstancesState");
    assert_eq!(changes(&deleted)[..4], [lift, drain, lift, "DeregisterContainerInstance"]);
    assert!(ecs.protected_instances().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_lifecycle_gets_through_heavy_throttling() {
    for protocol in Protocol::all() {
        let ecs = account_with_retry_budget(60, "eu-west-2");
        let mut stack = stack(protocol, &ecs).fault(Fault::throttle(4));
        ok(stack.create(everything()).await);
        ok(stack.update(with_fleet()).await);
        ok(stack.delete().await);
        assert_eq!(
            (&live(&ecs)["status"], ecs.protected_instances().len()),
            (&json!("INACTIVE"), 0)
        );
    }
}
