//! What the `Custom::` protocol keeps in rules and in the table: its states, and the rules for them.

use std::time::SystemTime;

use serde_json::Value;
use stackhand::host::WakeUp;

use crate::Outcome;
use crate::platform::{Platform, Row};

pub(crate) const RESPONSE_PATH: &str = "/cloudformation-response/";
/// With a table, a wake-up only says where the state is.
const POINTER_LIMIT: usize = 400;
/// The key under which a stored state has the table's rows, beside the fields of its wake-up.
const ROWS: &str = "rows";

/// The wake-ups and the rows, just after a write.
pub(crate) struct Snapshot {
    inputs: Vec<String>,
    rows: Vec<Row>,
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// The requests that a row remembers.
pub(crate) fn requests_in(row: &Row) -> Vec<Value> {
    match parse(&row.state).get_mut("requests").map(Value::take) {
        Some(Value::Array(requests)) => requests,
        _ => Vec::new(),
    }
}

impl Snapshot {
    pub(crate) fn of(platform: &Platform) -> Self {
        let inputs = platform.rules.operations().map(str::to_owned).collect();
        Self { inputs, rows: platform.table.rows().cloned().collect() }
    }

    /// Panics if a rule shows what belongs in the table. An operation that began in its rule ends there.
    pub(crate) fn assert_only_pointers(&self, restored_urls: &[String]) {
        for input in &self.inputs {
            if !restored_urls.iter().any(|url| input.contains(url)) {
                assert!(!input.contains(RESPONSE_PATH), "a rule's input holds the response URL");
                assert!(input.len() <= POINTER_LIMIT, "a rule's input takes {} bytes", input.len());
            }
        }
    }
}

/// Adds to `outcome` what the request with this response URL has stored.
pub(crate) fn record(outcome: &mut Outcome, url: &str, snapshots: &[Snapshot]) {
    let mut measure = |operation: &Value| {
        let bytes = operation["journal"].to_string().len();
        outcome.largest_context = outcome.largest_context.max(bytes);
    };
    for Snapshot { inputs, rows } in snapshots {
        let requests = rows.iter().filter(|row| row.state.contains(url)).flat_map(requests_in);
        let request = { requests }.find(|it| it["operation"]["reply"]["url"] == url);
        request.iter().for_each(|request| measure(&request["operation"]));
        for input in inputs {
            let mut state = parse(input);
            if state["reply"]["url"] == url {
                measure(&state);
            } else if request.as_ref().is_some_and(|it| it["key"] == state["request"]) {
                state[ROWS] = rows.iter().map(Row::to_item).collect();
            } else {
                continue;
            }
            outcome.largest_input = outcome.largest_input.max(input.len());
            outcome.stored.push(state);
        }
    }
    outcome.stored.dedup();
}

/// Puts a stored state back, and returns its response URL, which a note does not have.
pub(crate) fn restore(platform: &mut Platform, stored: &Value, now: SystemTime) -> Option<String> {
    let mut fields = stored.clone();
    let items = fields.as_object_mut().and_then(|fields| fields.remove(ROWS)).unwrap_or_default();
    let rows = Vec::from_iter(items.as_array().into_iter().flatten().map(Row::from_item));
    let input = fields.to_string();
    let Ok(wake_up) = WakeUp::parse(&input) else { panic!("this is no stored state") };
    let request = rows.iter().flat_map(requests_in).find(|it| it["key"] == fields["request"]);
    let reply = &request.as_ref().map_or(&fields, |request| &request["operation"])["reply"];

    let slot = wake_up.slot();
    platform.rules.restore(slot.name(), &slot.id(), &input, now);
    for row in rows {
        assert!(platform.table.put(row, &[]).is_ok(), "a stored row is too large");
    }
    platform.events.add_stack(reply["stack"].as_str()?);
    reply["url"].as_str().map(str::to_owned)
}

/// Panics if the table of a function at rest holds what only a running request needs.
pub(crate) fn assert_table_is_clear(platform: &Platform) {
    for row in platform.table.rows() {
        assert!(!row.state.contains(RESPONSE_PATH), "a response URL stays in the table");
        let has_properties = match row.is_part() {
            true => !row.state.is_empty(),
            false => requests_in(row).iter().any(|request| !request["operation"].is_null()),
        };
        assert!(!has_properties, "properties stay in the table");
    }
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use serde_json::json;

    use super::*;

    #[test]
    fn a_rule_may_hold_only_a_short_pointer_unless_its_operation_began_there() {
        let url = format!("{RESPONSE_PATH}a");
        let passes = |input: &str, restored: &[String]| {
            let snapshot = Snapshot { inputs: vec![input.to_owned()], rows: Vec::new() };
            catch_unwind(|| snapshot.assert_only_pointers(restored)).is_ok()
        };
        assert!(passes(&"x".repeat(400), &[]) && !passes(&"x".repeat(401), &[]));
        assert!(!passes(&url, &[]) && passes(&url, std::slice::from_ref(&url)));
    }

    #[test]
    fn a_table_at_rest_may_hold_only_history() {
        let passes = |id: &str, state: String| {
            let mut platform = Platform::default();
            platform.table.put(Row { id: id.into(), state, ..Row::default() }, &[]).unwrap();
            catch_unwind(|| assert_table_is_clear(&platform)).is_ok()
        };
        let with = |request: Value| json!({"requests": [request]}).to_string();
        assert!(passes("a", with(json!({"key": "k"}))) && passes("a#k#0", String::new()));
        assert!(!passes("a", with(json!({"operation": {}}))));
        assert!(!passes("a", with(json!({"url": RESPONSE_PATH}))));
        assert!(!passes("a#k#0", "cGFydA==".into()));
    }
}
