//! Taking over from another provider: no schema, old ids, stray properties, several types.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stackhand::{Code, Error, New, Op, Resource, Result, mins};
use stackhand_lambda::Types;
use stackhand_test::{Protocol, Stack, check_contract, check_crashes, no_aws};

use crate::widget::{assert_fails, resource};

include!("../../fixtures/smallest.rs");

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Queue {
    name: String,
    #[serde(default)]
    shards: Vec<u8>,
    ordered: Option<bool>,
}

struct Queues;

impl Resource for Queues {
    type Model = Queue;
    const ATTRIBUTES: Option<&[&str]> = Some(&["Name", "Shards", "Ordered"]);

    async fn create(&self, op: Op<New>, want: Queue) -> Result<Queue> {
        op.identify(&want.name).sleep("start", mins(20)).await.map(|()| want)
    }

    async fn update(&self, op: Op, _: Option<Queue>, want: Queue) -> Result<Queue> {
        let is_same = op.id() == want.name;
        if is_same {
            Ok(want)
        } else {
            Err(Error::new(Code::NotUpdatable, "A queue keeps its name."))
        }
    }

    async fn delete(&self, _: Op, _: Option<Queue>) -> Result<()> {
        Ok(())
    }
}

/// Reports what it was given: in the attribute `Saw`, or for a delete, as its reason.
struct Heir;

impl Resource for Heir {
    type Model = Value;
    const SCHEMA: &'static str = r#"{
        "properties": {"Id": {"type": "string"}, "Bucket": {"type": "string"}, "Saw": {"type": "string"}},
        "additionalProperties": false,
        "primaryIdentifier": ["/properties/Id"],
        "readOnlyProperties": ["/properties/Id", "/properties/Saw"]
    }"#;

    fn translate_id(physical_id: &str, properties: &Value) -> Option<String> {
        physical_id.contains('_').then(|| properties["Bucket"].as_str().map(str::to_owned))?
    }

    async fn create(&self, op: Op<New>, want: Value) -> Result<Value> {
        self.update(op.identify("fresh"), None, want).await
    }

    async fn update(&self, op: Op, _: Option<Value>, _: Value) -> Result<Value> {
        op.sleep("outlast the invocation", mins(20)).await?;
        Ok(json!({"Saw": op.request().raw_previous_properties()["Stray"]}))
    }

    async fn delete(&self, op: Op, last: Option<Value>) -> Result<()> {
        op.sleep("outlast the invocation", mins(20)).await?;
        let saw =
            format!("{} {} {}", op.id(), last.is_some(), op.request().raw_properties()["Stray"]);
        Err(Error::new(Code::ResourceConflict, saw))
    }
}

#[test]
fn the_guide_shows_the_smallest_handler_in_twenty_lines() {
    let (_, block) = include_str!("../../../docs/taking-over.md").split_once("```rust\n").unwrap();
    let block = block.split_once("```").unwrap().0;
    assert!(
        block.contains(include_str!("../../fixtures/smallest.rs")) && block.lines().count() <= 20
    );
}

#[tokio::test(start_paused = true)]
async fn plain_json_goes_in_and_any_attributes_come_out() {
    let created =
        Stack::new(Protocol::Custom, |_| Shout, &no_aws()).create(json!({"Text": "hi"})).await;
    assert_eq!(created.answer()["Data"], json!({"Loud": "HI"}));
    check_contract(|_| Shout, &no_aws(), json!({"Text": "a"}), json!({"Text": "b"})).await;
    check_crashes(|_| Shout, || (no_aws(), || ()), &[json!({"Text": "a"})]).await;
    assert_fails!(
        Stack::new(Protocol::Registry, |_| Shout, &no_aws()).create(json!({})).await,
        "no schema"
    );
}

#[tokio::test(start_paused = true)]
async fn serde_types_get_their_scalars_back_and_may_ask_for_a_replacement() {
    let mut stack = Stack::new(Protocol::Custom, |_| Queues, &no_aws());
    let created = stack.create(json!({"Name": "007", "Shards": [1, 2], "Ordered": "True"})).await;
    assert_eq!(created.answer()["Data"], json!({"Name": "007", "Shards": [1, 2], "Ordered": true}));
    assert_eq!(stack.update(json!({"Name": "jobs"})).await.id(), Some("jobs"));
    assert_fails!(
        stack.update(json!({"Name": "jobs", "Shards": [1, 300]})).await,
        "Shards/1: expected u8."
    );
    assert_fails!(stack.update(json!({"Nmae": "jobs"})).await, "Did you mean Name?");
}

#[tokio::test(start_paused = true)]
async fn an_old_id_is_translated_and_kept_and_stray_properties_can_be_read() {
    let (old_id, old) = ("shop_Files_X1Y2Z3AB", json!({"Bucket": "files", "Stray": "left over"}));
    let holding = || Stack::new(Protocol::Custom, |_| Heir, &no_aws()).holding(old_id, old.clone());
    let updated = holding().update(json!({"Bucket": "files"})).await;
    assert_eq!((updated.id(), updated.attribute("Id")), (Some(old_id), Some("files")));
    assert_eq!(updated.attribute("Saw"), Some("left over"));
    let deleted = holding().delete().await;
    assert_eq!((deleted.id(), deleted.reason()), (Some(old_id), "files false \"left over\""));
}

#[tokio::test(start_paused = true)]
async fn one_function_serves_its_types_across_wake_ups_and_refuses_others() {
    let types = Types::new().with("Custom::Shout", |_| Shout).with("Custom::Queue", |_| Queues);
    let stack = |name| Stack::of_type(Protocol::Custom, types.clone(), name, &no_aws());
    assert_eq!(
        stack("Custom::Shout").create(json!({"Text": "a"})).await.attribute("Loud"),
        Some("A")
    );
    let queue = stack("Custom::Queue").create(json!({"Name": "jobs"})).await;
    assert!(queue.attribute("Name") == Some("jobs") && queue.invocations() > 1, "{queue}");

    let mut unknown = stack("Custom::Qeueu");
    assert_fails!(
        unknown.create(json!({})).await,
        "\"Custom::Qeueu\". It serves: Custom::Shout, Custom::Queue."
    );
    unknown.delete().await.assert_succeeded();
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "the undisturbed create ended as")]
async fn the_crash_check_does_not_pass_on_creates_that_all_fail() {
    check_crashes(|_| Queues, || (no_aws(), || ()), &[json!({"Nmae": "jobs"})]).await;
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "must fit the schema, but Options/Extra")]
async fn the_contract_check_validates_what_was_returned() {
    struct Chatty;
    impl Resource for Chatty {
        type Model = Value;
        const SCHEMA: &'static str = r#"{
            "properties": {"Id": {}, "Options": {"properties": {"Mode": {}}, "additionalProperties": false}},
            "primaryIdentifier": ["/properties/Id"]
        }"#;

        async fn create(&self, op: Op<New>, want: Value) -> Result<Value> {
            self.update(op.identify("c"), None, want).await
        }

        async fn update(&self, _: Op, _: Option<Value>, _: Value) -> Result<Value> {
            Ok(json!({"Options": {"Mode": "a", "Extra": 1}}))
        }

        async fn delete(&self, _: Op, _: Option<Value>) -> Result<()> {
            Ok(())
        }
    }
    let properties = json!({"Options": {"Mode": "a"}});
    check_contract(|_| Chatty, &no_aws(), properties.clone(), properties).without_read().await;
}

#[tokio::test(start_paused = true)]
async fn any_error_converts_with_its_whole_chain() {
    resource!(Parsing, |op, want| {
        let unreadable = Error::new(Code::InvalidRequest, "The key is unreadable.");
        let inner = unreadable.caused_by(std::io::Error::other("disk on fire"));
        op.call("read", async |_| Err::<(), _>(inner.clone().at("Key"))).await.map(|()| want)
    });
    let failed = Stack::new(Protocol::Custom, |_| Parsing, &no_aws()).create(json!({})).await;
    assert_eq!(failed.reason(), "Key: The key is unreadable: disk on fire");
}
