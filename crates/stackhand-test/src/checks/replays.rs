//! An operation that is resumed after its last step must come to the same attributes.

use serde_json::Value;
use stackhand::secs;

use crate::{Outcome, Stack};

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
pub(super) async fn assert_same_attributes(name: &str, outcome: &Outcome, mut spare: Stack) {
    let stored = outcome.stored().iter().find_map(unanswered);
    let Some(stored) = stored.filter(|_| !outcome.answer.attributes.is_empty()) else { return };
    tokio::time::sleep(secs(1)).await;
    let again = spare.resume(&stored).await;
    assert!(again.succeeded(), "replayed from its journal, the {name} ended as {again}");
    let differs =
        |key: &&String| outcome.answer.attributes.get(*key) != again.answer.attributes.get(*key);
    if let Some(key) =
        outcome.answer.attributes.keys().chain(again.answer.attributes.keys()).find(differs)
    {
        panic!(
            "the {name}'s attribute {key} changes when the handler is replayed. Make it inside a \
             step, such as `op.secret` or `op.call`"
        );
    }
}
