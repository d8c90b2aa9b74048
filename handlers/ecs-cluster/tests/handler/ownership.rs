use crate::*;
use aws_sdk_ecs::types::Tag;
use stackhand::secs;
use stackhand_sim::Quirk;
use stackhand_test::Fault;
use tokio::time::sleep;

fn mark(ecs: &Ecs) -> String {
    let cluster = live(ecs);
    let mut tags = cluster["tags"].as_array().unwrap().iter();
    tags.find(|tag| tag["key"] == "stackhand:owner").unwrap()["value"].as_str().unwrap().to_owned()
}

#[tokio::test(start_paused = true)]
async fn anothers_cluster_already_exists_and_stays_untouched() {
    for protocol in Protocol::all() {
        let ecs = account(2);
        ecs.add_cluster("main");
        let before = live(&ecs);
        let mut stack = stack(protocol, &ecs);
        let made =
            failed(stack.create(everything()).await, Code::AlreadyExists, &["main already exists"]);
        assert_ne!(made.id(), Some("main"));
        assert!(changes(&made).is_empty() && changes(&stack.delete().await).is_empty());
        assert_eq!((live(&ecs), ecs.protected_instances().len()), (before, 2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_made_just_before_our_call_is_not_ours_either() {
    for protocol in Protocol::all() {
        let ecs = Ecs::new().with(Quirk::StaleReads(secs(30)));
        someone(&ecs).create_cluster().cluster_name("main").send().await.unwrap();
        let made = failed(stack(protocol, &ecs).create(plain()).await, Code::AlreadyExists, &[]);
        assert_eq!(changes(&made), ["CreateCluster"], "the first look must have missed it");
        assert_ne!(made.id(), Some("main"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_from_an_earlier_create_already_exists_and_names_its_stack() {
    for protocol in Protocol::all() {
        let ecs = Ecs::new();
        let mut first = created(protocol, &ecs, plain()).await;
        let mut second = stack(protocol, &ecs).named("other", "Cluster");
        failed(second.create(plain()).await, Code::AlreadyExists, &["demo/Cluster"]);
        failed(first.create(plain()).await, Code::AlreadyExists, &["demo/Cluster"]);
    }
}

#[tokio::test(start_paused = true)]
async fn our_own_cluster_is_recognised_after_a_crash_even_through_stale_reads() {
    for protocol in Protocol::all() {
        for lag in [0, 120] {
            let ecs = Ecs::new().with(Quirk::StaleReads(secs(lag)));
            let mut stack = stack(protocol, &ecs).fault(Fault::crash_after("CreateCluster"));
            assert_eq!(ok(stack.create(plain()).await).id(), Some("main"));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_tag_holds_the_owner_and_a_token_and_a_read_hides_it() {
    let ecs = Ecs::new();
    let mut stack = created(Protocol::Registry, &ecs, plain()).await;
    assert_eq!(mark(&ecs).strip_prefix("demo/Cluster ").map(str::len), Some(32));
    let read = ok(stack.read().await);
    assert_eq!(read.model()["Tags"], json!([]));
    assert_eq!(read.calls(), ["ecs:DescribeClusters"]);
}

#[tokio::test(start_paused = true)]
async fn the_longest_owner_leaves_room_for_the_token() {
    let ecs = Ecs::new();
    let named = |last: &str| {
        stack(Protocol::Registry, &ecs).named(&"s".repeat(128), &("L".repeat(254) + last))
    };
    let mut ours = named("1");
    ok(ours.create(plain()).await);
    assert_eq!(mark(&ecs).len(), 256);
    failed(
        named("2").holding("main", plain()).delete().await,
        Code::NotFound,
        &["not this stack's"],
    );
    ok(ours.delete().await);
}

#[tokio::test(start_paused = true)]
async fn an_imported_cluster_is_left_alone_until_it_is_handed_over() {
    for protocol in Protocol::all() {
        let ecs = account(1);
        ecs.add_cluster("main");
        let importing = || stack(protocol, &ecs).holding("main", plain());
        ok(importing().read().await);
        let how = "--tags key=stackhand:owner,value=demo/Cluster";
        assert!(
            changes(&failed(importing().update(with_fleet()).await, Code::NotFound, &[how]))
                .is_empty()
        );
        let deleted = importing().delete().await;
        assert_eq!(deleted.succeeded(), protocol == Protocol::Custom, "{deleted}");
        assert!(changes(&deleted).is_empty());

        let tag = Tag::builder().key("stackhand:owner").value("demo/Cluster").build();
        let arn = live(&ecs)["clusterArn"].as_str().unwrap().to_owned();
        someone(&ecs).tag_resource().resource_arn(arn).tags(tag).send().await.unwrap();
        let mut stack = importing();
        ok(stack.update(with_fleet()).await);
        ok(stack.delete().await);
        assert_eq!(live(&ecs)["status"], "INACTIVE");
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_spares_a_new_cluster_that_takes_the_name_at_once() {
    let ecs = Ecs::new();
    let mut stack = created(Protocol::Registry, &ecs, plain()).await;
    let take_the_name = async {
        while live(&ecs)["status"] != "INACTIVE" {
            sleep(secs(1)).await;
        }
        ecs.add_cluster("main");
    };
    ok(tokio::join!(stack.delete(), take_the_name).0);
    assert_eq!(live(&ecs)["status"], "ACTIVE");
}

#[tokio::test(start_paused = true)]
async fn without_a_stack_any_named_cluster_may_be_changed() {
    let ecs = Ecs::new();
    ecs.add_cluster("main");
    let keys =
        json!({ "accessKeyId": "CALLER", "secretAccessKey": "dummy", "sessionToken": "dummy" });
    let event = json!({
        "action": "UPDATE",
        "awsAccountId": "123456789012",
        "region": "us-east-1",
        "bearerToken": "direct",
        "requestData": { "callerCredentials": keys, "resourceProperties": numbered_tags("k", 1) },
    });
    ok(stack(Protocol::Registry, &ecs).resume(&event).await);
    assert_eq!(tags(&ecs), ["k0=v"]);
}
