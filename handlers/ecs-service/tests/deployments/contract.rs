//! CloudFormation's contract, and the permissions that the schema promises are enough.

use std::collections::BTreeSet;

use ecs_service::EcsService;
use serde_json::{Value, json};
use stackhand::{Code, Resource, secs};
use stackhand_sim::{Ecs, Fate, Placement, Quirk};
use stackhand_test::{Outcome, Protocol, Stack, check_contract, check_crashes};

use crate::support::*;

fn input(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_contract_holds_for_the_inputs_of_cfn_test() {
    let create = input(include_str!("../../inputs/inputs_1_create.json"));
    let update = input(include_str!("../../inputs/inputs_1_update.json"));
    check_contract(EcsService::new, &account().config(), create, update).await;

    let invalid = input(include_str!("../../inputs/inputs_1_invalid.json"));
    let mut stack = Stack::new(Protocol::Registry, EcsService::new, &account().config());
    assert_eq!(stack.create(invalid).await.code(), Some(Code::InvalidRequest));
}

/// Creates a service of no tasks, updates it with `change`, and deletes it.
async fn survives_every_crash(change: Value, counts_deployments: bool) {
    let world = || {
        let ecs = account();
        ecs.script("web:2", [Fate::image_missing().after(secs(1))]);
        let fields = |live: Value| {
            ["status", "taskDefinition", "desiredCount", "tags"].map(|key| live[key].clone())
        };
        (ecs.config(), move || {
            (counts_deployments.then(|| ecs.deployments()), ecs.service("web").map(fields))
        })
    };
    let first =
        template(json!({"DesiredCount": 0, "SoakSeconds": 0, "Tags": tag_list(&[("old", "1")])}));
    let second =
        overlay(overlay(first.clone(), json!({"Tags": tag_list(&[("new", "1")])})), change);
    check_crashes(EcsService::new, world, &[first, second]).await;
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_call_leads_to_the_same_end() {
    survives_every_crash(json!({"EnableExecuteCommand": true}), true).await;
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_call_of_a_rollback_leads_to_the_same_end() {
    // A duplicate that arrives after the answer runs a failed update, and its rollback, once more.
    survives_every_crash(json!({"TaskDefinition": "web:2", "DesiredCount": 1}), false).await;
}

#[tokio::test(start_paused = true)]
async fn a_read_makes_one_call_and_hides_our_tags() {
    let mut scene = Scene::new(Protocol::Registry);
    let force = json!({"EnableForceNewDeployment": true, "ForceNewDeploymentNonce": "1"});
    scene
        .deployed(json!({"Tags": tag_list(&[("team", "web")]), "ForceNewDeployment": force}))
        .await;
    let read = scene.stack.read().await;
    assert_eq!(read.calls(), ["ecs:DescribeServices"]);
    assert_eq!((&read.model()["Tags"], scene.tags().len()), (&tag_list(&[("team", "web")]), 3));
}

#[tokio::test(start_paused = true)]
async fn a_list_pages_through_one_cluster_or_all() {
    let ecs = account();
    let outsider = aws_sdk_ecs::Client::new(&ecs.config());
    for (cluster, services) in [("a", 101), ("b", 0), ("c", 1)] {
        ecs.add_cluster(cluster);
        for n in 0..services {
            let create = outsider.create_service().cluster(cluster).service_name(format!("s{n}"));
            create.task_definition("web:1").desired_count(0).send().await.unwrap();
        }
    }
    for (filter, expected) in
        [(json!({}), 102), (json!({"Cluster": "a"}), 101), (json!({"Cluster": "b"}), 0)]
    {
        let stack = Stack::new(Protocol::Registry, EcsService::new, &ecs.config());
        let listed = stack.holding("unused", filter).list().await;
        let arns = listed
            .model()
            .as_array()
            .unwrap()
            .iter()
            .map(|model| model["ServiceArn"].as_str().unwrap());
        assert_eq!(arns.collect::<BTreeSet<_>>().len(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn an_id_that_is_no_service_arn_is_not_found_without_a_call() {
    let mut scene =
        Scene::new(Protocol::Registry).setup(|stack| stack.holding("web", template(json!({}))));
    let stack = &mut scene.stack;
    for outcome in
        [stack.read().await, stack.update(template(json!({}))).await, stack.delete().await]
    {
        assert_eq!(outcome.code(), Some(Code::NotFound));
    }
    assert!(scene.ecs.calls().is_empty());
}

/// The schema's permissions are exactly the calls that some path of that handler makes.
#[tokio::test(start_paused = true)]
async fn the_schema_asks_for_the_permissions_that_are_used() {
    let mut used: Vec<(&str, Outcome)> = Vec::new();
    let alarms = json!({"Alarms": {"Enable": true, "Rollback": true, "AlarmNames": ["5xx"]}});
    let fleet = json!([{"CapacityProvider": "fleet", "Weight": 1}]);
    let base = json!({"DeploymentConfiguration": alarms, "CapacityProviderStrategy": fleet, "CapacityTimeoutSeconds": 5});
    let mut scene = Scene::new(Protocol::Registry);
    let alarm = |ecs: Ecs| after(10, async move { ecs.raise_alarm("web") });
    let block =
        |ecs: &Ecs| ecs.block_placement(Placement::no_instances().until(ecs.elapsed() + secs(40)));

    alarm(scene.ecs.clone());
    used.push(("create", scene.create(base.clone()).await));
    used.push(("delete", scene.stack.delete().await));
    block(&scene.ecs);
    used.push(("create", scene.create(base.clone()).await));
    scene.stack.delete().await.assert_succeeded();
    used.push(("create", scene.create(base).await));
    used.push(("read", scene.stack.read().await));
    used.push(("list", scene.stack.list().await));

    scene.ecs.script("web:2", [Fate::crash()]);
    let crashing = json!({"TaskDefinition": "web:2", "LogLines": 5});
    used.push(("update", scene.update(crashing.clone()).await));
    used.push((
        "update",
        scene.update(json!({"TaskDefinition": "web:2", "Tags": tag_list(&[("a", "1")])})).await,
    ));
    alarm(scene.ecs.clone());
    used.push(("update", scene.update(json!({"TaskDefinition": "web:3"})).await));
    block(&scene.ecs);
    used.push(("update", scene.update(json!({"TaskDefinition": "web:4"})).await));

    let mut unseen = Scene::new(Protocol::Registry).quirk(Quirk::StaleReads(secs(40)));
    let hurried = json!({"StabilizationTimeoutSeconds": 2, "SoakSeconds": 0});
    assert!(!unseen.create(hurried).await.succeeded());
    used.push(("delete", unseen.stack.delete().await));
    let mut gone = Scene::new(Protocol::Registry);
    gone.deployed(json!({})).await;
    gone.outside_delete().await;
    wait(60).await;
    used.push(("delete", gone.stack.delete().await));
    let mut talkative = Scene::new(Protocol::Registry);
    talkative.ecs.script("web:2", [Fate::crash()]);
    used.push(("create", talkative.create(crashing).await));

    let schema = input(EcsService::SCHEMA);
    for (handler, declared) in schema["handlers"].as_object().unwrap() {
        let outcomes = used.iter().filter(|(name, _)| name == handler);
        let mut needed: BTreeSet<_> =
            outcomes.flat_map(|(_, it)| it.calls()).map(String::as_str).collect();
        // ECS checks these on the handler's behalf, and a list of all clusters is tested above.
        needed.extend(match handler.as_str() {
            "create" => &["ecs:TagResource", "iam:PassRole"][..],
            "update" => &["iam:PassRole"],
            "list" => &["ecs:ListClusters"],
            _ => &[],
        });
        let declared = declared["permissions"].as_array().unwrap().iter().filter_map(Value::as_str);
        assert_eq!(declared.collect::<BTreeSet<_>>(), needed, "{handler}");
    }
}
