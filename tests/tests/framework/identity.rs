//! Physical ids, replacement, and properties that must never wedge a stack.

use serde_json::json;
use stackhand::Code;
use stackhand_test::Protocol;

use crate::widget::*;

const MARKER: &str = "stackhand-not-created-";

#[tokio::test(start_paused = true)]
async fn a_create_that_made_nothing_never_deletes_another_owners_resource() {
    for protocol in Protocol::all() {
        let (mut stack, service) = stack(protocol);
        service.put("w", 7);
        let outcome = stack.create(version(1)).await;
        assert_fails!(outcome, "The name is taken.");
        assert_eq!(
            outcome.id().map(|id| id.starts_with(MARKER)),
            (protocol == Protocol::Custom).then_some(true)
        );
        assert_succeeds!(stack.delete().await);
        assert_eq!(service.widgets(), ["w:7"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_create_that_failed_later_is_deleted() {
    for protocol in Protocol::all() {
        let (mut stack, service) = stack(protocol);
        assert_eq!(stack.create(version(BAD)).await.id(), Some("w"));
        assert_succeeds!(stack.delete().await);
        assert!(service.widgets().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_create_only_change_replaces_outright_and_a_conditional_one_when_the_handler_says_so() {
    for protocol in Protocol::all() {
        for property in ["Zone", "Kind"] {
            let (mut stack, service) = stack(protocol);
            let created = stack.create(json!({"Version": 1})).await;
            let replaced = stack.update(json!({"Version": 2, property: "other"})).await;
            assert_ne!(created.id(), replaced.id());
            assert_eq!(service.widgets(), [format!("{}:2", replaced.id().unwrap())]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_replacement_never_answers_with_the_old_id() {
    for (properties, id) in [
        (with(version(BAD), "Name", "new"), "new"),
        (with(version(1), "Zone", "same name"), MARKER),
        (with(version(1), "Kind", "same name"), MARKER),
        (json!({"Name": "new", "Version": "invalid"}), MARKER),
    ] {
        let (mut stack, service) = stack(Protocol::Custom);
        stack.create(version(1)).await.assert_succeeded();
        let outcome = stack.update(properties).await;
        assert!(!outcome.succeeded() && outcome.id().unwrap().starts_with(id), "{outcome}");
        assert_succeeds!(stack.roll_back().await);
        assert_eq!(service.widgets(), ["w:1"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_replacement_that_converges_on_the_old_id_does_not_fail_with_it() {
    resource!(Adopting, |op, want| {
        let _op = op.identify("w");
        if want.version == BAD {
            Err(stackhand::Error::new(Code::NotStabilized, "no"))
        } else {
            Ok(want)
        }
    });
    let mut stack =
        stackhand_test::Stack::new(Protocol::Custom, |_| Adopting, &stackhand_test::no_aws());
    stack.create(version(1)).await.assert_succeeded();
    assert!(stack.update(with(version(BAD), "Zone", "b")).await.id().unwrap().starts_with(MARKER));
}

#[tokio::test(start_paused = true)]
async fn invalid_properties_fail_an_update_but_neither_its_rollback_nor_a_delete() {
    for protocol in Protocol::all() {
        let (mut stack, service) = stack(protocol);
        stack.create(version(1)).await.assert_succeeded();
        let outcome = stack.update(json!({"Name": "w", "Version": "two"})).await;
        assert_eq!(
            (outcome.reason(), outcome.id()),
            (r#"Version: expected an integer, got "two"."#, Some("w"))
        );
        assert_succeeds!(stack.roll_back().await);
        assert_succeeds!(stack.holding("w", json!({"Nonsense": []})).delete().await);
        assert!(service.widgets().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_of_what_was_never_created_creates_it() {
    let (mut stack, service) = stack(Protocol::Custom);
    assert_fails!(stack.create(json!({"Name": "w", "Version": "one"})).await, "Version");
    assert_eq!(stack.update(version(1)).await.id(), Some("w"));
    assert_eq!(service.widgets(), ["w:1"]);
}

#[tokio::test(start_paused = true)]
async fn a_template_cannot_set_a_read_only_property() {
    let outcome = stack(Protocol::Custom).0.create(with(version(1), "Arn", "mine")).await;
    assert_eq!(outcome.reason(), "Arn: read-only, so a template cannot set it.");
}

#[tokio::test(start_paused = true)]
async fn invalid_old_properties_do_not_hide_a_rename() {
    let (mut stack, service) = stack(Protocol::Custom);
    stack.create(version(1)).await.assert_succeeded();
    assert!(!stack.update(json!({"Name": "w", "Version": "two"})).await.succeeded());
    assert_eq!(stack.update(with(version(2), "Name", "new")).await.id(), Some("new"));
    assert_eq!(service.widgets(), ["new:2"]);
}
