//! What a release stored must open in every later one. Add fixtures for a new format, and never
//! change these or the values below.

use std::time::Duration;

use serde_json::{Value, json};
use stackhand_test::{Protocol, Stack};

use crate::cancellations::findable;
use crate::events::{custom_event, registry_event};
use crate::widget::*;

const ROLLED_BACK: &str = "The new version crashed. Rolled back.";

#[tokio::test(start_paused = true)]
async fn every_stored_format_resumes() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/stored");
    let fixtures: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(fixtures.len() >= 19);
    for fixture in fixtures {
        // Each is some point in an update of `w` from version 1 to the bad one.
        let stored: Value =
            serde_json::from_str(&std::fs::read_to_string(&fixture).unwrap()).unwrap();
        let (mut stack, service) = stack(Protocol::Custom);
        service.put("w", if stored.to_string().contains("revert") { 1 } else { BAD });
        let outcome = stack.resume(&stored).await;
        assert_eq!((outcome.reason(), outcome.id()), (ROLLED_BACK, Some("w")), "{fixture:?}");
        assert_eq!(service.widgets(), ["w:1"], "{fixture:?}");
    }
}

/// The stamp of the cancelled create of `w` that these fixtures are about.
const LOST_STAMP: &str = "1.7f8fc823c2f441ab.4ff825bde09e.dddfa5fa5f.379de88c18...";
const MADE_UP_ID: &str = "test-Resource-1GZ3K9QX7TPLM";

fn fixture(name: &str) -> Value {
    let path = format!("{}/fixtures/{name}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

fn wake_up_2(name: &str) -> Value {
    fixture(&format!("wake-up-2/{name}"))
}

/// A stack whose service has `w` in version 1, with this stamp.
async fn with_stamped_widget(stamp: &str) -> (Stack, Service) {
    let (stack, service) = findable();
    let logs = aws_sdk_cloudwatchlogs::Client::new(&service.config());
    logs.create_log_group().log_group_name("w").tags("stamp", stamp).send().await.unwrap();
    Widgets::new(&service.config()).set("w", 1).await.unwrap();
    (stack, service)
}

/// Resumes a fixture at the time at which its request came.
async fn resume(stack: &mut Stack, name: &str) -> stackhand_test::Outcome {
    const START_OF_2030: u64 = 1_893_456_000;
    let mut stored = wake_up_2(name);
    // The release's kit gave all requests one URL, where CloudFormation gives each its own.
    stored["reply"]["url"] = stored["reply"]["url"].as_str().unwrap().replace("%7C", "2%7C").into();
    let began = stored["journal"]["t"].as_u64().unwrap();
    stack.wait(Duration::from_secs(began - START_OF_2030)).await;
    let outcome = stack.resume(&stored).await;
    stack.settle().await;
    outcome
}

#[tokio::test(start_paused = true)]
async fn a_stored_delete_removes_the_lost_resource_from_any_phase() {
    for (name, beside) in [
        ("delete-queue", Some("create")),
        ("delete-queue", Some("note-superseded-lost")),
        ("delete-search", None),
        ("delete-search-open", None),
        ("delete-remove", Some("note-superseded")),
    ] {
        let (mut stack, service) = with_stamped_widget(LOST_STAMP).await;
        stack.record_event("CREATE_FAILED", MADE_UP_ID);
        beside.iter().for_each(|other| stack.restore(&wake_up_2(other)));
        let outcome = resume(&mut stack, name).await;
        assert_eq!((outcome.succeeded(), outcome.id()), (true, Some(MADE_UP_ID)), "{name}");
        assert!(service.widgets().is_empty(), "{name} beside {beside:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stored_delete_needs_no_search_for_what_the_create_beside_it_names() {
    for beside in ["note-superseded-lost", "create"] {
        let (mut stack, service) = stack(Protocol::Custom);
        service.put("w", 1);
        stack.record_event("CREATE_FAILED", MADE_UP_ID);
        stack.restore(&wake_up_2(beside));
        resume(&mut stack, "delete-queue").await.assert_succeeded();
        assert!(service.widgets().is_empty(), "{beside}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stored_update_that_was_queued_runs_from_its_start() {
    let (mut stack, service) = with_stamped_widget(LOST_STAMP).await;
    let outcome = resume(&mut stack, "update-queue").await;
    assert_eq!((outcome.reason(), outcome.id()), (ROLLED_BACK, Some("w")));
    assert_eq!(service.widgets(), ["w:1"]);
}

#[tokio::test(start_paused = true)]
async fn a_stored_verdict_is_uploaded_with_no_further_change() {
    let (mut stack, service) = with_stamped_widget(LOST_STAMP).await;
    let outcome = resume(&mut stack, "delete-remove-ended").await;
    assert_eq!((outcome.succeeded(), outcome.id()), (true, Some(MADE_UP_ID)));
    assert_eq!(service.widgets(), ["w:1"]);
}

#[tokio::test(start_paused = true)]
async fn a_stored_rollback_keeps_the_original_and_removes_the_replacement() {
    for (name, replacement) in
        [("rollback-search", None), ("rollback-remove", Some("x")), ("rollback-undoes", None)]
    {
        let (mut stack, service) = findable();
        service.put("w", 1);
        replacement.iter().for_each(|id| service.put(id, 2));
        let outcome = resume(&mut stack, name).await;
        assert_eq!((outcome.succeeded(), outcome.id()), (true, Some("w")), "{name}: {outcome}");
        assert_eq!(service.widgets(), ["w:1"], "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stored_variant_of_a_request_id_keeps_its_own_name_and_token() {
    let (mut stack, service) = findable();
    let outcome = resume(&mut stack, "create-variant").await;
    assert_eq!((outcome.succeeded(), outcome.id()), (true, Some("shop-Cart-29a54ec225c4")));
    assert_eq!(service.widgets(), ["shop-Cart-29a54ec225c4:2"]);
    assert_eq!(service.tokens(), ["0b90ab7c340ac2467c368613f77a88a8"]);
}

#[tokio::test(start_paused = true)]
async fn a_stored_note_removes_itself_and_nothing_else() {
    for name in ["answered", "answered-lost", "superseded", "superseded-lost"] {
        let (mut stack, service) = with_stamped_widget(LOST_STAMP).await;
        stack.restore(&wake_up_2(&format!("note-{name}")));
        stack.settle().await;
        assert_eq!(service.widgets(), ["w:1"], "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stored_note_stops_a_repeat_of_its_request() {
    let reply = &wake_up_2("create")["reply"];
    let create = json!({
        "RequestType": "Create", "ResponseURL": reply["url"], "StackId": reply["stack"],
        "RequestId": reply["request"], "LogicalResourceId": reply["logical"],
        "ResourceType": "Custom::Resource", "ResourceProperties": {"Name": "w", "Version": "1"},
    });
    for name in ["note-answered", "note-superseded"] {
        let (mut stack, service) = findable();
        stack.restore(&wake_up_2(name));
        assert_eq!(stack.invoke(&create.to_string()).await, Ok(Value::Null), "{name}");
        stack.settle().await;
        assert!(service.widgets().is_empty(), "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn tokens_names_and_markers_are_derived_as_they_always_were() {
    let mut derived = Vec::new();
    for event in [registry_event(), custom_event()] {
        let (mut stack, service) = stack(Protocol::Custom);
        stack.invoke(&event.to_string()).await.unwrap();
        derived.push(json!([service.widgets(), service.tokens()]));
    }
    let refused = stack(Protocol::Custom)
        .0
        .invoke(&with(custom_event(), "RequestType", "Other").to_string())
        .await;
    derived.push(refused.unwrap()["PhysicalResourceId"].clone());
    let Ok(stackhand::host::Event::WakeUp(tick)) =
        stackhand::host::Event::parse(include_str!("../../fixtures/stored/v1-rule-plain.json"))
    else {
        panic!("the fixture is a wake-up");
    };
    derived.push(tick.slot().name().into());
    let expected = json!([
        [["shop-Cart-0c7f715ee3a6:1"], ["209a01b7f7e60779a028b3c9ad0dfec3"]],
        [["shop-Cart-5c1dbe6c00b4:1"], ["a401a5545c6085d8f72ac60f4e5bedf9"]],
        "stackhand-not-created-b2cbe2382532",
        "stackhand-9451c31684684d645ae3f58bba916ec1",
    ]);
    assert_eq!(Value::from(derived), expected);
}

#[tokio::test(start_paused = true)]
async fn stamps_and_shared_rule_names_are_derived_as_they_always_were() {
    let (mut stack, service) = stack(Protocol::Custom);
    stack.invoke(&custom_event().to_string()).await.unwrap();
    // The release put a digest of all properties in the fifth field, as `LOST_STAMP` shows.
    assert_eq!(service.stamps(), ["1.f2ac741d26ab608b.b2cbe2382532.7cf4b3ea3b...."]);

    let tick =
        stackhand::host::WakeUp::parse(include_str!("../../fixtures/stored/v2-rule-plain.json"));
    assert_eq!(tick.unwrap().slot().name(), "stackhand-d014628daab6012c53abab851c53d0ed");
}

#[tokio::test(start_paused = true)]
async fn a_delete_in_a_stored_item_removes_the_lost_resource_from_any_phase() {
    for phase in ["queue", "search", "search-found", "remove"] {
        let (mut stack, service) = stack(Protocol::Custom);
        service.put("w", 1);
        let outcome = stack.resume(&fixture(&format!("item-1/delete-{phase}"))).await;
        assert_eq!((outcome.succeeded(), outcome.id()), (true, Some(MADE_UP_ID)), "{phase}");
        assert!(service.widgets().is_empty(), "{phase}");
    }
}

/// With other ids or digests, a resource's history would be lost in an upgrade.
#[tokio::test(start_paused = true)]
async fn items_and_their_rules_are_derived_as_they_always_were() {
    let stored = fixture("stored/item-1-plain");
    let (mut stack, _service) = stack(Protocol::Custom);
    stack.create(version(1)).await.assert_succeeded();
    let outcome = stack.update(with(version(BAD), "Notes", "café ")).await;
    let derived = |state: &Value| {
        let item: Value = state["rows"][0]["state"]["S"].as_str().unwrap().parse().unwrap();
        json!([state["item"], state["request"], item["resources"][0]["shape"]])
    };
    assert_eq!(derived(&outcome.stored()[0]), derived(&stored));
    let tick = stackhand::host::WakeUp::parse(&stored.to_string()).unwrap();
    assert_eq!(tick.slot().name(), "stackhand-7a8bd30a425fef5879de3936e4db78bc");
}
