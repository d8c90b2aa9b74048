//! No single read decides, and a call without a clear refusal may have taken effect.

use aws_sdk_ecs::types::Tag;
use serde_json::json;
use stackhand::{mins, secs};
use stackhand_sim::{Fate, Quirk};
use stackhand_test::{Fault, Protocol};

use crate::support::*;

fn missing_once(after: usize) -> Fault {
    Fault::fail("DescribeServices", 400, "ServiceNotFoundException").after(after).times(1)
}

#[tokio::test(start_paused = true)]
async fn a_rollback_from_no_tasks_is_not_fooled_by_a_read_from_before() {
    for stale_reads in [1, 3] {
        for mut scene in scenes() {
            scene.deployed(json!({})).await;
            wait(60).await;
            succeeds(&scene.update(json!({"DesiredCount": 0})).await);
            let stale = Fault::stale("DescribeServices", secs(50)).times(stale_reads);
            let mut scene = scene.setup(|stack| stack.fault(stale));
            succeeds(&scene.stack.roll_back().await);
            scene.runs("web:1", 2);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_one_read_that_misses_the_service_ends_a_delete() {
    for (protocol, nth) in Protocol::all().flat_map(|it| (0..5).map(move |nth| (it, nth))) {
        let mut scene = Scene::new(protocol);
        scene.deployed(json!({})).await;
        let mut scene = scene.setup(|stack| stack.fault(missing_once(nth)));
        succeeds(&scene.stack.delete().await);
        assert!(scene.ecs.services().is_empty(), "{protocol:?} {nth}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_creates_service_is_deleted_however_late_ecs_shows_it() {
    for (protocol, lag) in Protocol::all().flat_map(|it| [10, 60, 280].map(|lag| (it, lag))) {
        let mut scene = Scene::new(protocol).quirk(Quirk::StaleReads(secs(lag)));
        scene.stack.cancel_after(secs(5));
        // It has no task that would give it away.
        assert!(scene.create(json!({"DesiredCount": 0})).await.was_cancelled());
        succeeds(&scene.stack.delete().await);
        scene.stack.settle().await;
        assert!(scene.ecs.services().is_empty(), "{protocol:?} {lag}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_one_read_that_misses_the_service_ends_an_update_or_its_rollback() {
    for nth in 0..22 {
        let mut scene = Scene::new(Protocol::Registry);
        scene.ecs.script("web:2", [Fate::image_missing()]);
        scene.deployed(json!({})).await;
        let mut scene = scene.setup(|stack| stack.fault(missing_once(nth)));
        let failed = scene.update(json!({"TaskDefinition": "web:2"})).await;
        fails_saying(&failed, &["not found", "Rolled back."]);
        scene.runs("web:1", 2);
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_whose_answers_were_all_lost_is_undone() {
    for mut scene in scenes() {
        scene.ecs.script("web:2", [Fate::crash()]);
        scene.deployed(json!({})).await;
        let lost = Fault::lose_answer("UpdateService").times(usize::MAX);
        let mut scene = scene.setup(|stack| stack.fault(lost));
        fails_saying(&scene.update(json!({"TaskDefinition": "web:2"})).await, &["Rolled back."]);
        scene.runs("web:1", 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_create_whose_answers_were_all_lost_finds_its_service() {
    for scene in scenes() {
        let lost = Fault::lose_answer("CreateService").times(usize::MAX);
        let mut scene = scene.setup(|stack| stack.fault(lost));
        succeeds(&scene.create(json!({})).await);
        scene.runs("web:1", 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_of_count_never_stops_a_pipelines_deployment() {
    let mut scene = Scene::new(Protocol::Custom);
    scene.ecs.script("web:7", [Fate::crash()]);
    scene.deployed(json!({})).await;
    // The pipeline deploys while our call hangs, after the plan was made.
    let mut scene = scene.setup(|stack| stack.fault(Fault::hang("UpdateService").times(1)));
    after(5, scene.outside_update(Some("web:7"), None));
    let failed = scene.update(json!({"DesiredCount": 3})).await;
    assert_eq!((failed.succeeded(), called(&failed, "StopServiceDeployment")), (false, 0));
    assert!(scene.live()["taskDefinition"].as_str().unwrap().ends_with("web:7"));
}

#[tokio::test(start_paused = true)]
async fn tags_that_cannot_be_restored_are_reported_when_the_deployment_was_superseded() {
    let mut scene = Scene::new(Protocol::Registry);
    scene.deployed(json!({})).await;
    let mut scene = scene.setup(|stack| stack.fault(Fault::deny("UntagResource")));
    after(10, scene.outside_update(Some("web:7"), None));
    let change = json!({"TaskDefinition": "web:2", "Tags": tag_list(&[("a", "1")])});
    fails_saying(&scene.update(change).await, &["so it stays", "tags could not be restored"]);
}

#[tokio::test(start_paused = true)]
async fn others_tags_that_fill_the_slots_do_not_fail_a_healthy_deployment() {
    let mut scene = Scene::new(Protocol::Registry);
    scene.deployed(json!({})).await;
    let arn = scene.live()["serviceArn"].as_str().unwrap().to_owned();
    let untag = scene.outsider().untag_resource().resource_arn(&arn);
    untag.tag_keys("stackhand:origin").send().await.unwrap();
    let theirs = (0..49).map(|n| Tag::builder().key(format!("k{n}")).value("v").build());
    let tag = scene.outsider().tag_resource().resource_arn(arn);
    tag.set_tags(Some(theirs.collect())).send().await.unwrap();

    let force = json!({"EnableForceNewDeployment": true, "ForceNewDeploymentNonce": "1"});
    let updated = scene.update(json!({"ForceNewDeployment": force})).await;
    succeeds(&updated);
    assert!(updated.elapsed() < mins(3) && scene.ecs.deployments() == 2);
}
