//! The calls of an operation that are worth disturbing.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use serde_json::Value;
use stackhand::host::panic_text;

use crate::Call;
use crate::platform::{Row, TABLE};
use crate::stored::requests_in;

/// The finished steps and branches within an open step.
fn steps_in(open: &Value) -> String {
    let tracks = open["b"]["t"].as_object().into_iter().flatten();
    tracks.map(|(index, track)| format!("{index}{}{}", track["s"], steps_in(&track["o"]))).collect()
}

/// What is at stake in a stored operation. Renewing a lease changes none of it.
fn progress_of(operation: &Value) -> String {
    let journal = &operation["journal"];
    format!("{}{}{}", operation["phase"], journal["s"], steps_in(&journal["o"]))
}

/// What tells a call from others of its name.
fn content_of(call: &Call) -> String {
    let request = call.json();
    let input = request["Targets"][0]["Input"].as_str();
    if let Some(input) = input.and_then(|input| serde_json::from_str::<Value>(input).ok()) {
        progress_of(&input)
    } else if request["TableName"] == TABLE {
        let requests = requests_in(&Row::from_item(&request["Item"]));
        let operations = requests.iter().filter_map(|request| request.get("operation"));
        operations.map(progress_of).collect()
    } else {
        call.body.clone()
    }
}

/// The indexes within `operation` of the first and the last of each call that repeats.
pub(super) fn telling_calls(calls: &[Call], operation: Range<usize>) -> BTreeSet<usize> {
    let mut spans = HashMap::new();
    for index in operation {
        let call = &calls[index];
        spans.entry((call.name(), content_of(call))).or_insert([index; 2])[1] = index;
    }
    spans.into_values().flatten().collect()
}

/// Puts the words for a disturbance in front of any panic in the run that has it.
pub(super) async fn blaming<T>(disturbance: &str, run: impl Future<Output = T>) -> T {
    let ended = AssertUnwindSafe(run).catch_unwind().await;
    ended.unwrap_or_else(|panic| panic!("{disturbance}: {}", panic_text(&*panic)))
}
