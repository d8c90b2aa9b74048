//! What is said of properties that do not fit: no value, and no silence about a misspelt name.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use stackhand::{New, Op, Resource, Result, mins};
use stackhand_test::{Outcome, Protocol, Stack, no_aws};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Site {
    region: Option<String>,
    #[serde(skip_serializing)]
    retain_on_delete: bool,
    port: u8,
    environment: Vec<Variable>,
    labels: BTreeMap<String, String>,
    mode: Option<Mode>,
    #[serde(deserialize_with = "fussy")]
    key: Option<String>,
    source: Option<Source>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Variable {
    name: String,
    value: Option<String>,
}

#[derive(Serialize, Deserialize)]
enum Mode {
    Fast,
    Safe,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Source {
    #[serde(skip_serializing)]
    #[allow(dead_code)]
    values: Option<String>,
    #[serde(flatten)]
    variable: Variable,
}

fn fussy<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Err(D::Error::custom(format!(
        "invalid key, expected hex and got {}",
        String::deserialize(from)?
    )))
}

struct Keeper<M>(PhantomData<M>);

impl<M: Serialize + DeserializeOwned + Send + Sync + 'static> Resource for Keeper<M> {
    type Model = M;

    async fn create(&self, op: Op<New>, want: M) -> Result<M> {
        op.identify("it").sleep("outlast the invocation", mins(20)).await.map(|()| want)
    }

    async fn update(&self, _: Op, _: Option<M>, want: M) -> Result<M> {
        Ok(want)
    }

    async fn delete(&self, _: Op, _: Option<M>) -> Result<()> {
        Ok(())
    }
}

fn sites() -> Stack {
    Stack::new(Protocol::Custom, |_| Keeper::<Site>(PhantomData), &no_aws())
}

fn warnings(outcome: &Outcome) -> Vec<String> {
    outcome.logs().iter().filter(|line| line.contains("has no field")).cloned().collect()
}

#[tokio::test(start_paused = true)]
async fn a_misfit_gives_the_path_and_what_was_expected_and_no_value() {
    for (properties, reason) in [
        (
            json!({"Environment": ["PASSWORD=hunter2"]}),
            "Environment/0: expected struct Variable, got a string.",
        ),
        (json!({"Port": "hunter2, expected hunter2"}), "Port: expected u8, got a string."),
        (json!({"Port": 4711}), "Port: expected u8."),
        (json!({"Region": ["hunter2"]}), "Region: expected a string, got a list."),
        (json!({"Mode": "hunter2"}), "Mode: expected `Fast` or `Safe`."),
        (json!({"Key": "hunter2"}), "Key: the handler cannot accept this value."),
        (json!({"Environment": [{}]}), "Environment/0: missing field `Name`."),
    ] {
        let outcome = sites().create(properties).await;
        assert_eq!(outcome.reason(), reason);
        assert!(!outcome.logs().concat().contains("hunter2"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_misspelt_name_is_refused_at_any_depth() {
    for (properties, path, field) in [
        (json!({"RetainOnDelet": true}), "RetainOnDelet", "RetainOnDelete"),
        (json!({"retain_on_delete": true}), "retain_on_delete", "RetainOnDelete"),
        (json!({"Prot": 1}), "Prot", "Port"),
        (json!({"Environment": [{"Name": "a", "Valeu": "b"}]}), "Environment/0/Valeu", "Value"),
        (json!({"Environment": [{"name": "a"}]}), "Environment/0/name", "Name"),
        (json!({"Source": {"Name": "a", "Valu": "b"}}), "Source/Valu", "Value"),
    ] {
        let reason = format!("{path}: unknown property. Did you mean {field}?");
        assert_eq!(sites().create(properties.clone()).await.reason(), reason);
        assert_eq!(sites().holding("it", json!({})).update(properties).await.reason(), reason);
    }
}

#[tokio::test(start_paused = true)]
async fn any_other_stray_is_logged_once_by_name() {
    let strays = json!({"Environment": [{"Name": "a", "Nonce": "hunter2"}], "Port": 1, "Ports": 2, "Revision": 3});
    let created = sites().create(strays).await;
    created.assert_succeeded();
    let warnings = warnings(&created);
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    assert!(warnings[0].contains(r#""Environment/0/Nonce, Ports, Revision""#), "{warnings:?}");
    assert!(!warnings[0].contains("hunter2"));
}

#[tokio::test(start_paused = true)]
async fn what_the_model_reads_is_no_stray_and_old_properties_are_left_alone() {
    let read = json!({"RetainOnDelete": true, "Labels": {"Prot": "a"}, "Source": {"Name": "a", "Values": "b"}, "ServiceTimeout": 3000});
    let old = || sites().holding("it", json!({"RetainOnDelet": true, "Nonce": 1}));
    let mut any = Stack::new(Protocol::Custom, |_| Keeper::<Value>(PhantomData), &no_aws());
    let mut unit = Stack::new(Protocol::Custom, |_| Keeper::<()>(PhantomData), &no_aws());
    for outcome in [
        old().update(read.clone()).await,
        old().delete().await,
        any.create(read).await,
        unit.create(json!({})).await,
    ] {
        outcome.assert_succeeded();
        assert_eq!(warnings(&outcome), [""; 0]);
    }
}
