//! A delete succeeds only if the resource is gone, and never runs without its properties.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use aws_sdk_cloudwatchlogs::Client;
use serde_json::{Value, json};
use stackhand::{Check, Code, Error, New, Op, Request, Resource, Result, mins, secs};
use stackhand_test::{Outcome, Protocol, Reply, Stack, no_aws, scripted_aws};

use crate::widget::*;

/// A log group that never has a retention policy. Its `Kind` lists the steps of its delete, or its
/// name does, since a registry delete comes with nothing else.
struct Group<const READS: bool>(Client);

impl<const READS: bool> Group<READS> {
    async fn remove_policy(&self) -> Result<()> {
        Ok(self.0.delete_retention_policy().log_group_name("w").send().await.map(drop)?)
    }

    async fn remove(&self) -> Result<()> {
        Ok(self.0.delete_log_group().log_group_name("w").send().await.map(drop)?)
    }

    async fn look(&self) -> Result<()> {
        Ok(self.0.describe_log_streams().log_group_name("w").send().await.map(drop)?)
    }
}

impl<const READS: bool> Resource for Group<READS> {
    type Model = Widget;
    const SCHEMA: &'static str = SCHEMA;

    async fn create(&self, op: Op<New>, want: Widget) -> Result<Widget> {
        op.identify("w").sleep("settle", mins(5)).await.map(|()| want)
    }

    async fn update(&self, _: Op, _: Option<Widget>, want: Widget) -> Result<Widget> {
        Ok(want)
    }

    async fn delete(&self, op: Op, last: Option<Widget>) -> Result<()> {
        let policy = || self.remove_policy();
        let steps = last.and_then(|it| it.kind).unwrap_or(op.id().to_owned());
        for step in steps.split(' ') {
            match step {
                "retain" => return Ok(()),
                "policy" => op.call(step, |_| policy()).await?,
                "group" => op.call(step, |_| self.remove()).await?,
                "both" => {
                    op.call(step, async |_| policy().await.and(Ok(self.remove()))?.await).await?
                }
                "value" => drop(op.call(step, async |_| policy().await.map(|()| vec![1])).await?),
                "guard" => op.checkpoint(step, policy).await?,
                "pages" => op.pages(step, async |_, _| policy().await.map(|()| None::<u8>)).await?,
                "branch" => drop(
                    op.map(step, [1], 1, async |op, _| op.call("it", |_| policy()).await).await?,
                ),
                "bare" => policy().await?,
                "matched" => match op.call(step, |_| policy()).await {
                    Err(error) if error.code() == Code::NotFound => {}
                    _ => panic!("the handler must see the error"),
                },
                "own" => return Err(Error::new(Code::NotFound, "It is another owner's.")),
                "gone" => {
                    op.stabilize(step, async || self.look().await.map(|()| Check::pending("there")))
                        .await?
                }
                _ => op.sleep(step, mins(2)).await?,
            }
        }
        Ok(())
    }

    async fn read(&self, _: &Request, _: &str) -> Result<Widget> {
        match READS {
            true => self.look().await.map(|()| Widget::default()),
            false => Err(Error::new(Code::InvalidRequest, "There is no read handler.")),
        }
    }
}

fn group<const READS: bool>(protocol: Protocol, exists: bool) -> (Stack, Arc<AtomicBool>) {
    let exists = Arc::new(AtomicBool::new(exists));
    let shared = exists.clone();
    let aws = scripted_aws(move |call| match call.operation() {
        "DeleteLogGroup" if shared.swap(false, Relaxed) => Reply::json(json!({})),
        "DescribeLogStreams" if shared.load(Relaxed) => Reply::json(json!({})),
        _ => Reply::error("ResourceNotFoundException", "There is none."),
    });
    let stack = Stack::new(protocol, |aws| Group::<READS>(Client::new(aws)), &aws);
    (stack.function_timeout(secs(60)), exists)
}

/// The outcome, and whether the group still exists.
async fn delete(protocol: Protocol, reads: bool, exists: bool, steps: &str) -> (Outcome, bool) {
    let (stack, exists) =
        if reads { group::<true>(protocol, exists) } else { group::<false>(protocol, exists) };
    let outcome = stack.holding(steps, json!({"Name": steps})).delete().await;
    (outcome, exists.load(Relaxed))
}

fn counts_as_gone(protocol: Protocol, outcome: &Outcome) -> bool {
    match protocol {
        Protocol::Registry => outcome.code() == Some(Code::NotFound),
        _ => outcome.succeeded(),
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_goes_on_past_what_is_missing_and_an_absent_resource_is_not_found() {
    for (protocol, reads) in Protocol::all().flat_map(|it| [(it, true), (it, false)]) {
        for steps in
            ["group", "policy group", "policy nap policy nap group", "matched group gone nap"]
        {
            let (outcome, exists) = delete(protocol, reads, true, steps).await;
            assert!(outcome.succeeded() && !exists, "{steps}: {outcome}");
            let (outcome, _) = delete(protocol, reads, false, steps).await;
            assert!(counts_as_gone(protocol, &outcome), "{steps}: {outcome}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_not_found_that_ends_a_delete_needs_proof() {
    for protocol in Protocol::all() {
        for steps in ["value group", "guard group", "pages group", "bare group"] {
            let (unknown, exists) = delete(protocol, false, true, steps).await;
            assert_fails!(unknown, "There is none.", "implement `read`");
            assert!(exists && !counts_as_gone(protocol, &unknown));
            assert!(counts_as_gone(protocol, &delete(protocol, true, false, steps).await.0));
        }
        for steps in ["value group", "guard group", "both", "policy"] {
            let (refuted, _) = delete(protocol, true, true, steps).await;
            assert_fails!(refuted, "There is none.", "still exists");
            assert!(!counts_as_gone(protocol, &refuted));
        }
        let (branched, _) = delete(protocol, false, true, "branch group").await;
        assert!(!branched.succeeded() && !counts_as_gone(protocol, &branched));
        let (own, exists) = delete(protocol, true, true, "own group").await;
        assert!(exists && counts_as_gone(protocol, &own));
    }
}

#[tokio::test(start_paused = true)]
async fn the_removal_of_a_lost_resource_needs_the_same_proof() {
    for (steps, is_removed) in [("policy group", true), ("value group", false)] {
        let (mut stack, exists) = group::<false>(Protocol::Custom, true);
        assert!(stack.cancel_after(secs(10)).create(json!({"Kind": steps})).await.was_cancelled());
        let deleted = stack.delete().await;
        assert_eq!(
            (deleted.succeeded(), !exists.load(Relaxed)),
            (is_removed, is_removed),
            "{deleted}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_has_its_properties_or_fails() {
    let noise =
        |length| Value::from(String::from_iter((0..length).map(|_| fastrand::alphanumeric())));
    let deep = (0..70).fold(json!(1), |inner, _| json!({"A": inner}));
    for has_table in [true, false] {
        for (name, value, is_read) in [
            ("Notes", noise(20_000), true),
            ("Notes", "x".repeat(1_100_000).into(), false),
            ("Free", deep.clone(), false),
        ] {
            let (stack, _) = group::<false>(Protocol::Custom, true);
            let stack = if has_table { stack } else { stack.without_table() };
            let deleted = stack.holding("w", json!({"Kind": "retain", name: value})).delete().await;
            assert_eq!(deleted.succeeded(), is_read, "{deleted}");
            assert!(is_read || deleted.reason().starts_with("The delete was not run"), "{deleted}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_resource_without_properties_has_the_unit_model() {
    macro_rules! bare {
        ($name:ident $(, $schema:expr)?) => {
            struct $name;

            impl Resource for $name {
                type Model = ();
                $(const SCHEMA: &'static str = $schema;)?

                async fn create(&self, op: Op<New>, (): ()) -> Result<()> {
                    op.identify("it").sleep("nap", mins(1)).await
                }

                async fn update(&self, _: Op, previous: Option<()>, (): ()) -> Result<()> {
                    previous.ok_or_else(|| Error::other("no previous properties"))
                }

                async fn delete(&self, _: Op, last: Option<()>) -> Result<()> {
                    last.ok_or_else(|| Error::other("no properties"))
                }
            }
        };
    }
    bare!(Schemaless);
    bare!(
        Typed,
        r#"{"properties": {"Id": {"type": "string"}}, "primaryIdentifier": ["/properties/Id"],
        "readOnlyProperties": ["/properties/Id"]}"#
    );
    let typed = Protocol::all().map(|it| Stack::new(it, |_| Typed, &no_aws()));
    for mut stack in typed.chain([Stack::new(Protocol::Custom, |_| Schemaless, &no_aws())]) {
        let created = stack.create(json!({})).await;
        assert!(created.succeeded() && created.id() == Some("it"), "{created}");
        assert_succeeds!(stack.update(json!({})).await);
        assert_succeeds!(stack.delete().await);
    }
}
