//! An operation that is resumed after its last step must come to the same attributes.

use aws_types::SdkConfig;
use serde_json::Value;
use stackhand::secs;

use super::settings::Checks;
use crate::{Outcome, Protocol, Stack};

/// Finishes each create and update a second time, from its whole journal.
pub(super) async fn check_replays(checks: &Checks, aws: &SdkConfig, versions: &[Value]) {
    let spare = || checks.stack(Protocol::Custom, aws);
    let mut stack = spare();
    let created = stack.create(versions[0].clone()).await;
    assert_same_attributes("create", &created, spare()).await;
    for version in &versions[1..] {
        let updated = stack.begin_update(version.clone()).await;
        assert_same_attributes("update", &updated, spare()).await;
        let _ = match updated.succeeded() {
            true => stack.clean_up().await,
            false => Some(stack.roll_back().await),
        };
    }
}

/// `stored` as it was just before its answer was stored.
fn unanswered(stored: &Value) -> Option<Value> {
    let (mut stored, mut had_answer) = (stored.clone(), false);
    let key = stored["request"].clone();
    for row in stored["rows"].as_array_mut()? {
        let Ok(mut item) = row["state"]["S"].as_str()?.parse::<Value>() else { continue };
        let mut requests = item["requests"].as_array_mut()?.iter_mut();
        let operation = requests.find(|it| it["key"] == key)?["operation"].as_object_mut()?;
        had_answer |= operation.remove("answer").is_some();
        operation.remove("lease");
        row["state"]["S"] = item.to_string().into();
    }
    had_answer.then_some(stored)
}

/// `spare` is another stack on the same services.
async fn assert_same_attributes(name: &str, outcome: &Outcome, mut spare: Stack) {
    let stored = outcome.stored().iter().find_map(unanswered);
    let Some(stored) = stored.filter(|_| !outcome.answer.attributes.is_empty()) else { return };
    tokio::time::sleep(secs(1)).await;
    let again = spare.resume(&stored).await;
    assert!(again.succeeded(), "replayed from its journal, the {name} ended as {again}");
    let (first, second) = (&outcome.answer.attributes, &again.answer.attributes);
    if let Some(key) =
        first.keys().chain(second.keys()).find(|it| first.get(*it) != second.get(*it))
    {
        panic!(
            "the {name}'s attribute {key} changes when the handler is replayed. Make it inside a \
             step, such as `op.secret` or `op.call`"
        );
    }
}
