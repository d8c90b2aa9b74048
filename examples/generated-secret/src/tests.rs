use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use stackhand::secs;
use stackhand_lambda::{Http, SdkConfig};
use stackhand_test::{
    Fault, Protocol, Reply, Stack, check_cancellations, check_contract, check_crashes, scripted_aws,
};

use crate::Vault;

type Entries = Arc<Mutex<BTreeMap<String, Value>>>;

fn handler(aws: &SdkConfig) -> Vault {
    Vault(Http::new(aws), "https://127.0.0.1:9/secrets".to_owned())
}

fn vault() -> (SdkConfig, Entries) {
    let entries = Entries::default();
    let served = entries.clone();
    let aws = scripted_aws(move |call| {
        let (mut entries, name) = (served.lock().unwrap(), call.path().to_owned());
        match call.method() {
            "GET" => {
                return entries
                    .get(&name)
                    .map_or(Reply::raw(404, ""), |it| Reply::json(it.clone()));
            }
            "PUT" => entries.insert(name, call.json()),
            _ => entries.remove(&name),
        };
        Reply::raw(204, "")
    });
    (aws, entries)
}

/// The passwords differ from run to run, so the state has only their lengths.
fn world() -> (SdkConfig, impl Fn() -> Vec<String>) {
    let (aws, entries) = vault();
    let summary =
        |it: &Value| format!("{} {}", it["Value"].as_str().unwrap().len(), it["Description"]);
    (aws, move || entries.lock().unwrap().values().map(summary).collect())
}

fn versions() -> [Value; 3] {
    [json!({"Length": 20}), json!({"Length": 20, "Description": "db"}), json!({"Length": 32})]
}

#[test]
fn the_handler_takes_at_most_seventy_lines() {
    assert!(include_str!("main.rs").lines().count() <= 70);
}

#[tokio::test(start_paused = true)]
async fn the_attribute_is_the_stored_password_after_a_crash_and_changes_only_with_its_length() {
    let (aws, entries) = vault();
    let stored = || Vec::from_iter(entries.lock().unwrap().values().map(|it| it["Value"].clone()));
    let stack = Stack::new(Protocol::Custom, handler, &aws).function_timeout(secs(30));
    let mut stack = stack.fault(Fault::crash_after("PUT /secrets/*"));
    let [first, described, longer] = versions();

    let created = stack.create(first).await;
    assert_eq!(stored(), [created.attribute("Value").unwrap()]);
    assert_eq!(created.answer()["NoEcho"], true);
    assert_eq!(stack.update(described).await.answer()["Data"], created.answer()["Data"]);

    let replaced = stack.update(longer).await;
    assert_eq!(stored(), [replaced.attribute("Value").filter(|it| it.len() == 32).unwrap()]);
}

#[tokio::test(start_paused = true)]
async fn passes_the_three_checks() {
    let [create, update, _] = versions();
    check_contract(handler, &vault().0, create, update).await;
    check_crashes(handler, world, &versions()).await;
    check_cancellations(handler, world, &versions()).await;
}
