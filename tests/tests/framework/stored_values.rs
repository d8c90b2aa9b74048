//! A step's value comes back as it was, or the step fails.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stackhand::{Branch, Check, New, Op, Resource, Result, Stored, mins};
use stackhand_test::{Outcome, Protocol, Stack, no_aws};

use crate::widget::*;

const STEPS: [&str; 6] = ["call", "checkpoint", "ready", "keep", "join", "map"];

/// Passes a value through the step that `Kind` names, and compares it in a later invocation too.
struct Keeper<T>(T);

impl<T: Stored + Clone + Debug + PartialEq + Sync + 'static> Resource for Keeper<T> {
    type Model = Widget;
    const SCHEMA: &'static str = SCHEMA;

    async fn create(&self, op: Op<New>, want: Widget) -> Result<Widget> {
        let (op, value) = (op.identify("w"), || self.0.clone());
        let got = match want.kind.as_deref().unwrap() {
            "call" => op.call("it", async |_| Ok(value())).await?,
            "checkpoint" => op.checkpoint("it", async || Ok(value())).await?,
            "ready" => op.stabilize("it", async || Ok(Check::ready(value()))).await?,
            "keep" => {
                let poll = async |kept: Option<T>| {
                    Ok(kept
                        .map_or_else(|| Check::pending("soon").keep(Some(value())), Check::ready))
                };
                op.stabilize_with("it", poll).await?
            }
            "join" => {
                op.join("all", vec![Branch::new("it", async |_| Ok(value()))]).await?.remove(0)
            }
            _ => op.map("it", [1], 1, async |_, _| Ok(value())).await?.remove(0),
        };
        assert_eq!(got, self.0);
        op.sleep("later", mins(2)).await.map(|()| want)
    }

    async fn update(&self, _: Op, _: Option<Widget>, want: Widget) -> Result<Widget> {
        Ok(want)
    }

    async fn delete(&self, _: Op, _: Option<Widget>) -> Result<()> {
        Ok(())
    }
}

async fn outcomes<T: Stored + Clone + Debug + PartialEq + Sync + 'static>(
    value: T,
) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for step in STEPS {
        let value = value.clone();
        let mut stack = Stack::new(Protocol::Registry, move |_| Keeper(value.clone()), &no_aws());
        outcomes.push(stack.create(json!({"Kind": step})).await);
    }
    outcomes
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "t", content = "c")]
enum Adjacent {
    Bare,
    Full(u8),
}

/// Each part is sound, or looks like a loss and is none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Case {
    Options(Option<()>, Vec<Option<Option<Option<u8>>>>, Option<Value>, Option<Value>),
    Collections(HashSet<u32>, BTreeMap<i32, f32>, Vec<Adjacent>, std::time::Duration, u128),
    Omitted {
        #[serde(default, skip_serializing_if = "Option::is_none", alias = "a")]
        absent: Option<u8>,
        #[serde(alias = "old", alias = "older")]
        renamed: u8,
    },
    Strict(Strict),
    Ratio {
        ratio: Option<f64>,
    },
    Users(BTreeMap<String, User>),
    Login {
        #[serde(default, skip_serializing)]
        password: String,
    },
    Unread {
        #[serde(skip_deserializing)]
        password: String,
    },
    Buffered(Untagged),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Strict {
    #[serde(alias = "old")]
    name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct User {
    #[serde(skip_serializing)]
    password: Option<String>,
    name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Found { found: Option<Option<u8>> },
}

#[tokio::test(start_paused = true)]
async fn a_sound_value_comes_back_as_it_was() {
    let options = vec![None, Some(None), Some(Some(None)), Some(Some(Some(1)))];
    let (set, map) = ((0..50).collect(), BTreeMap::from([(-1, 0.1)]));
    let cases = vec![
        Case::Options(Some(()), options, Some(Value::Null), Some(json!({"stackhand:some": 1}))),
        Case::Collections(set, map, vec![Adjacent::Bare, Adjacent::Full(1)], mins(1), 7),
        Case::Omitted { absent: None, renamed: 1 },
        Case::Strict(Strict { name: "a".into() }),
    ];
    let bare = [outcomes(Some(())).await, outcomes(None::<()>).await];
    for outcome in outcomes(cases).await.iter().chain(bare.iter().flatten()) {
        assert_succeeds!(outcome);
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_that_would_change_fails_by_its_step_and_field_and_is_not_quoted() {
    let password = || "hunter2".to_owned();
    let user = User { password: Some(password()), name: password() };
    for (case, why) in [
        (Case::Ratio { ratio: Some(f64::NAN) }, "at `ratio`: JSON has only finite numbers"),
        (Case::Users(BTreeMap::from([(password(), user)])), "`Password` is never serialized"),
        (Case::Login { password: password() }, "`password` is never serialized"),
        (
            Case::Unread { password: password() },
            "at `password`: it reads back from JSON as another",
        ),
        (Case::Buffered(Untagged::Found { found: Some(None) }), "does not read back"),
    ] {
        for outcome in outcomes(case).await {
            assert_fails!(outcome, "Step \"it\" cannot store its value", why);
            assert!(!outcome.reason().contains("hunter2"), "{outcome}");
        }
    }
}
