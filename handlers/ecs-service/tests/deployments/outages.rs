//! A create while ECS is failing, for longer than a registry type may stay unidentified.

use serde_json::json;
use stackhand::{mins, secs};
use stackhand_test::{Fault, Protocol};

use crate::support::*;

const UNAVAILABLE: &str = "Service Unavailable. Please try again later.";

fn fail(scene: &Scene, operations: &[&str], seconds: u64) {
    for operation in operations {
        scene.ecs.refuse(operation, secs(seconds), "ServerException", UNAVAILABLE);
    }
}

#[tokio::test(start_paused = true)]
async fn two_minutes_of_failures_or_throttling_are_outlasted() {
    for code in ["ServerException", "ThrottlingException"] {
        for name in [Some("web"), None] {
            for mut scene in scenes() {
                scene.ecs.refuse("CreateService", mins(2), code, UNAVAILABLE);
                if name.is_none() {
                    scene.ecs.refuse("DescribeServices", mins(2), code, UNAVAILABLE);
                }
                scene.deployed(json!({"ServiceName": name})).await;
                assert_eq!(scene.ecs.services().len(), 1);
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_was_made_unseen_is_the_resource() {
    for fault in
        [Fault::lose_answer("CreateService").times(40), Fault::hang("CreateService").times(1)]
    {
        let unread = Fault::fail("DescribeServices", 500, "ServerException").after(1).times(40);
        let mut scene = Scene::new(Protocol::Registry).setup(|it| it.fault(fault).fault(unread));
        scene.deployed(json!({})).await;
        succeeds(&scene.stack.delete().await);
        assert!(scene.ecs.services().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_that_lasts_is_quoted() {
    for operation in ["CreateService", "DescribeServices"] {
        for scene in scenes() {
            let faults =
                ["CreateService", operation].map(|it| Fault::fail(it, 500, "ServerException"));
            let mut scene =
                scene.setup(|stack| faults.into_iter().fold(stack, |it, fault| it.fault(fault)));
            let failed = scene.create(json!({})).await;
            fails_saying(&failed, &["ServerException"]);
            took(&failed, 20..=400);
            assert!(scene.ecs.services().is_empty());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_retained_namesake_is_never_identified() {
    for operations in [&["CreateService"][..], &["CreateService", "DescribeServices"]] {
        let mut scene = Scene::new(Protocol::Registry);
        scene.deployed(json!({})).await;
        fail(&scene, operations, 70);
        let failed = scene.create(json!({"TaskDefinition": "web:2"})).await;
        fails_saying(&failed, &[UNAVAILABLE]);
        assert_eq!(failed.id(), None);
        scene.runs("web:1", 2);
    }
}
