//! Operations under way outlive a deployment of the handler, so every release must finish these.

use crate::*;

const STORED: &str = include_str!("fixtures/revision-1.json");

/// Makes the cluster as the stored create left it, owner tag and all.
async fn restore(ecs: &Ecs, mark: &Value) {
    let tag =
        aws_sdk_ecs::types::Tag::builder().key("stackhand:owner").value(mark.as_str().unwrap());
    let create = someone(ecs).create_cluster().cluster_name("main").capacity_providers("fleet");
    create.capacity_providers("FARGATE").tags(tag.build()).send().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn operations_that_revision_one_stored_are_finished() {
    let stored: Value = serde_json::from_str(STORED).unwrap();
    let requests = stored["requests"].as_array().unwrap();
    assert_eq!(requests.len(), 3);
    for request in requests {
        let ecs = account(2);
        restore(&ecs, &stored["ownerTag"]).await;
        let outcome = ok(stack(Protocol::Registry, &ecs).resume(request).await);
        if request["action"] == "DELETE" {
            assert_eq!(
                (&live(&ecs)["status"], ecs.protected_instances().len()),
                (&json!("INACTIVE"), 0)
            );
        } else {
            assert!(changes(&outcome).is_empty(), "finished steps are not repeated");
            assert_eq!(outcome.attribute("Arn"), live(&ecs)["clusterArn"].as_str());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn so_are_the_updates_of_revision_two() {
    for line in include_str!("fixtures/revision-2.jsonl").lines() {
        let ecs = account(2);
        restore(&ecs, &json!("demo/Cluster")).await;
        let request = serde_json::from_str(line).unwrap();
        let outcome = ok(stack(Protocol::Registry, &ecs).resume(&request).await);
        assert_eq!(changes(&outcome).is_empty(), line.contains("begin"), "{line}");
        assert_eq!(outcome.attribute("Arn"), live(&ecs)["clusterArn"].as_str());
    }
}
