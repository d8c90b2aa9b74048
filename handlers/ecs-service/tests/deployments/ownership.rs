//! Another owner's service is never adopted, changed or deleted.

use aws_sdk_ecs::types::Tag;
use ecs_service::EcsService;
use serde_json::{Value, json};
use stackhand::{Code, Tags, secs};
use stackhand_test::{Fault, Protocol, Stack};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_name_that_belongs_to_another_is_already_exists() {
    for mut scene in scenes() {
        scene.create_foreign().await;
        wait(60).await;
        let failed = scene.create(json!({})).await;
        fails_saying(&failed, &["web already exists in cluster main"]);
        assert!(
            failed.code().is_none_or(|code| code == Code::AlreadyExists && failed.id().is_none())
        );
        if failed.id().is_some() {
            succeeds(&scene.stack.delete().await);
        }
        scene.runs("other:1", 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_draining_name_is_waited_out() {
    for mut scene in scenes() {
        scene.create_foreign().await;
        scene.outside_delete().await;
        let created = scene.create(json!({})).await;
        scene.succeeded_once_steady(&created);
        assert_eq!(created.id(), scene.live()["serviceArn"].as_str());
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_took_our_name_is_left_alone_until_it_is_handed_over() {
    for mut scene in scenes() {
        scene.deployed(json!({})).await;
        scene.outside_delete().await;
        wait(40).await;
        scene.create_foreign().await;
        wait(60).await;

        let refused =
            scene.update(json!({"TaskDefinition": "web:2", "Tags": tag_list(&[("a", "1")])})).await;
        fails_saying(&refused, &["left alone", "tag it stackhand:owner=demo/Web"]);
        assert!(refused.code().is_none_or(|code| code == Code::NotFound));
        assert!(scene.tags().is_empty());
        scene.runs("other:1", 1);

        let owner = Tag::builder().key("stackhand:owner").value("demo/Web").build();
        let arn = scene.live()["serviceArn"].as_str().unwrap().to_owned();
        scene.outsider().tag_resource().resource_arn(arn).tags(owner).send().await.unwrap();
        succeeds(&scene.update(json!({"TaskDefinition": "web:3"})).await);
        scene.runs("web:3", 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_spares_a_service_that_took_our_name() {
    for mut scene in scenes() {
        scene.deployed(json!({})).await;
        scene.outside_delete().await;
        wait(40).await;
        scene.create_foreign().await;
        let deleted = scene.stack.delete().await;
        assert!(deleted.succeeded() || deleted.code() == Some(Code::NotFound));
        assert_eq!(
            (called(&deleted, "DeleteService"), &scene.live()["status"]),
            (0, &json!("ACTIVE"))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_ends_although_the_name_is_taken_again_between_two_polls() {
    let mut scene = Scene::new(Protocol::Registry);
    scene.deployed(json!({})).await;
    let create = scene.outsider().create_service().cluster("main").service_name("web");
    let create = create.task_definition("other:1").desired_count(1);
    after(2, async move {
        while create.clone().send().await.is_err() {
            tokio::time::sleep(std::time::Duration::from_millis(250)).await;
        }
    });
    let deleted = scene.stack.delete().await;
    succeeds(&deleted);
    took(&deleted, 25..=32);
    assert_eq!(called(&deleted, "DeleteService"), 1);
}

fn tags(count: usize) -> Value {
    (0..count).map(|n| json!({"Key": format!("k{n}"), "Value": "v"})).collect()
}

/// Replaces our service with someone else's, whose tags are those of `tags(50)` but for one `value`.
async fn lose_name(scene: &Scene, value: &str) {
    scene.outside_delete().await;
    wait(40).await;
    let tag = |n| Tag::builder().key(format!("k{n}")).value(if n == 7 { value } else { "v" });
    let create = scene.outsider().create_service().cluster("main").service_name("web");
    let create = create.set_tags(Some((0..50).map(|n| tag(n).build()).collect()));
    create.task_definition("other:1").desired_count(1).send().await.unwrap();
    wait(60).await;
}

async fn is_left_alone(scene: &mut Scene) {
    let refused = scene.update(json!({"TaskDefinition": "web:2"})).await;
    fails_saying(&refused, &["left alone", "remove one of its 50 tags"]);
    assert_eq!(called(&scene.stack.delete().await, "DeleteService"), 0);
    scene.runs("other:1", 1);
}

/// Frees a tag and marks the service as ours, as the reason of a refusal says.
async fn hand_over(scene: &Scene) {
    let arn = scene.live()["serviceArn"].as_str().unwrap().to_owned();
    scene.outsider().untag_resource().resource_arn(&arn).tag_keys("k0").send().await.unwrap();
    let owner = Tag::builder().key("stackhand:owner").value("demo/Web").build();
    scene.outsider().tag_resource().resource_arn(arn).tags(owner).send().await.unwrap();
}

/// Deletes our own service of fifty tags. A registry type's delete has only the identifier, and so
/// fails for lack of proof until the service is handed over.
async fn delete_fully_tagged(scene: &mut Scene, protocol: Protocol) {
    if protocol == Protocol::Registry {
        let refused = scene.stack.delete().await;
        fails_saying(&refused, &["no proof", "left alone", "remove one of its 50 tags"]);
        assert_eq!(refused.code(), Some(Code::ResourceConflict));
        assert_eq!(scene.live()["status"], "ACTIVE");
        hand_over(scene).await;
    }
    succeeds(&scene.stack.delete().await);
    assert!(scene.ecs.services().is_empty());
}

#[tokio::test(start_paused = true)]
async fn anothers_service_with_fifty_tags_is_left_alone() {
    // The other's service has the second set of stack tags too, and lacks the third.
    for stack_key in [None, Some("k0"), Some("k50")] {
        for count in [1, 50] {
            for scene in scenes() {
                let stack_tags: Tags =
                    stack_key.map(|key| (key.into(), "v".into())).into_iter().collect();
                let mut scene = scene.setup(|stack| stack.stack_tags(stack_tags));
                let mut stated = tags(count);
                stated[0]["Key"] = json!(stack_key.unwrap_or("k0"));
                scene.deployed(json!({"Tags": stated})).await;
                lose_name(&scene, "theirs").await;
                is_left_alone(&mut scene).await;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_generated_name_is_proof_enough_to_delete_a_service_with_fifty_tags() {
    for mut scene in scenes() {
        succeeds(&scene.create(json!({"Tags": tags(50), "ServiceName": null})).await);
        succeeds(&scene.stack.delete().await);
        assert!(scene.ecs.services().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn the_table_tells_ours_from_anothers_whatever_their_fifty_tags_say() {
    let mut scene = Scene::new(Protocol::Custom);
    scene.deployed(json!({"Tags": tags(50)})).await;
    let arn = scene.live()["serviceArn"].as_str().unwrap().to_owned();
    let drift = Tag::builder().key("k7").value("by hand").build();
    scene.outsider().tag_resource().resource_arn(arn).tags(drift).send().await.unwrap();
    succeeds(&scene.update(json!({"DesiredCount": 1})).await);
    lose_name(&scene, "v").await;
    is_left_alone(&mut scene).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_with_fifty_tags_can_be_handed_over() {
    let mut scene = Scene::new(Protocol::Registry);
    scene.deployed(json!({"Tags": tags(50)})).await;
    lose_name(&scene, "theirs").await;
    hand_over(&scene).await;
    succeeds(&scene.update(json!({"TaskDefinition": "web:2"})).await);
    delete_fully_tagged(&mut scene, Protocol::Registry).await;
}

#[tokio::test(start_paused = true)]
async fn our_service_with_fifty_tags_is_known_without_any_memory_of_its_create() {
    for protocol in Protocol::all() {
        let mut scene = Scene::new(protocol);
        let created = scene.create(json!({"Tags": tags(50)})).await;
        let forgetful = Stack::new(protocol, EcsService::new, &scene.ecs.config());
        let held = template(json!({"Tags": tags(50)}));
        scene.stack = forgetful.named("demo", "Web").holding(created.id().unwrap(), held);
        let mut changed = tags(50);
        changed[3]["Value"] = json!("new");
        succeeds(&scene.update(json!({"Tags": changed, "TaskDefinition": "web:2"})).await);
        delete_fully_tagged(&mut scene, protocol).await;
    }
}

#[tokio::test(start_paused = true)]
async fn so_is_one_that_had_to_wait_for_its_name() {
    for protocol in Protocol::all() {
        let mut scene = Scene::new(protocol);
        scene.create_foreign().await;
        scene.outside_delete().await;
        scene.deployed(json!({"Tags": tags(50)})).await;
        delete_fully_tagged(&mut scene, protocol).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_service_is_removed_although_the_stamp_has_no_tag_of_its_own() {
    let long = "W".repeat(240);
    for (count, name, logical_id, dies) in [
        (49, Some("web"), "Web", true),
        (49, Some("web"), &long, true),
        (49, Some("web"), "Web", false),
        (50, None, "Web", true),
        (50, Some("web"), "Web", false),
    ] {
        let death = Fault::crash_after("CreateService").times(dies.into());
        let mut scene = Scene::new(Protocol::Custom)
            .setup(|stack| stack.named("demo", logical_id).fault(death));
        scene.stack.cancel_after(secs(5));
        let lost = scene.create(json!({"Tags": tags(count), "ServiceName": name})).await;
        assert!(lost.was_cancelled() && scene.ecs.services().len() == 1);
        if !dies {
            scene.stack.settle().await;
        }
        succeeds(&scene.stack.delete().await);
        scene.stack.settle().await;
        assert!(scene.ecs.services().is_empty(), "{count} {name:?} {logical_id} {dies}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_fully_tagged_original_outlives_a_cancelled_rename() {
    for count in [49, 50] {
        let mut scene = Scene::new(Protocol::Custom);
        scene.deployed(json!({"Tags": tags(count)})).await;
        scene.stack.cancel_after(secs(5));
        assert!(scene.update(json!({"ServiceName": "api"})).await.was_cancelled());
        scene.stack.settle().await;
        succeeds(&scene.stack.roll_back().await);
        assert_eq!(scene.ecs.services(), ["web"]);
    }
}

#[tokio::test(start_paused = true)]
async fn fifty_tags_leave_no_room_for_ours_and_the_service_is_still_ours() {
    for protocol in Protocol::all() {
        let mut scene = Scene::new(protocol);
        scene.deployed(json!({"Tags": tags(50)})).await;
        for (count, is_marked) in [(49, true), (50, false)] {
            succeeds(&scene.update(json!({"Tags": tags(count)})).await);
            let live = scene.tags();
            assert_eq!(
                (live.len(), live.iter().any(|tag| tag.starts_with("stackhand:"))),
                (50, is_marked)
            );
        }
        delete_fully_tagged(&mut scene, protocol).await;
    }
}
