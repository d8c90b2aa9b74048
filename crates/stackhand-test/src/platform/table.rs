//! The DynamoDB table in which the `Custom::` protocol remembers.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::refusal::Refusal;

/// The table's name, for `STACKHAND_TABLE`.
pub const TABLE: &str = "stackhand-test-state";
const ROW_LIMIT: usize = 400 * 1024;
/// The attributes' names and the number count towards the limit.
const ROW_OVERHEAD: usize = 32;

/// One item. It has no `Debug`, since its state may hold properties and a response URL.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Row {
    /// The key.
    pub id: String,
    /// What a conditional write compares.
    pub version: String,
    /// A resource's state as JSON, or a part of large properties.
    pub state: String,
    /// The TTL, in seconds since the epoch. DynamoDB takes days to apply it, so nothing here does.
    pub expires: Option<u64>,
}

impl Row {
    /// Whether this holds a part of large properties, and not a resource's state.
    pub fn is_part(&self) -> bool {
        self.id.contains('#')
    }

    /// The row in DynamoDB's JSON.
    pub(crate) fn to_item(&self) -> Value {
        let mut item = json!({"id": {"S": self.id}, "version": {"S": self.version}, "state": {"S": self.state}});
        if let Some(expires) = self.expires {
            item["expires"] = json!({"N": expires.to_string()});
        }
        item
    }

    pub(crate) fn from_item(item: &Value) -> Self {
        let text = |name: &str, kind: &str| item[name][kind].as_str().unwrap_or_default();
        let [id, version, state] = ["id", "version", "state"].map(|it| text(it, "S").into());
        Self { id, version, state, expires: text("expires", "N").parse().ok() }
    }
}

/// One way in which a write may be allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition<'a> {
    /// There is no such row.
    Absent,
    /// The row has this version.
    Version(&'a str),
}

/// Rows by id.
#[derive(Clone, Default)]
pub struct Table(BTreeMap<String, Row>);

impl Table {
    /// A consistent GetItem.
    pub fn get(&self, id: &str) -> Option<&Row> {
        self.0.get(id)
    }

    /// PutItem, if one of `any_of` holds or there are none.
    pub fn put(&mut self, row: Row, any_of: &[Condition<'_>]) -> Result<(), Refusal> {
        if row.id.len() + row.version.len() + row.state.len() + ROW_OVERHEAD > ROW_LIMIT {
            return Err(Refusal::invalid("Item size has exceeded the maximum allowed size"));
        }
        let found =
            self.get(&row.id).map_or(Condition::Absent, |it| Condition::Version(&it.version));
        if !any_of.is_empty() && !any_of.contains(&found) {
            return Err(Refusal::CONDITION_FAILED);
        }
        self.0.insert(row.id.clone(), row);
        Ok(())
    }

    /// Every row.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.0.values()
    }
}
