//! A change to a resource, in the forms that a hook is shown.

use std::fmt;

use serde_json::{Value, json};

use crate::platform::stringified;

/// A change to one resource, for a [`HookStack`](crate::HookStack) to show its hook.
#[derive(Clone)]
pub struct HookChange {
    pub(super) logical_id: String,
    pub(super) type_name: String,
    before: Option<Value>,
    after: Option<Value>,
}

impl HookChange {
    /// The resource is created.
    pub fn create(logical_id: &str, type_name: &str, properties: Value) -> Self {
        let (logical_id, type_name) = (logical_id.to_owned(), type_name.to_owned());
        Self { logical_id, type_name, before: None, after: Some(properties) }
    }

    /// The resource goes from `previous` to `properties`.
    pub fn update(logical_id: &str, type_name: &str, previous: Value, properties: Value) -> Self {
        Self { before: Some(previous), ..Self::create(logical_id, type_name, properties) }
    }

    /// The resource is deleted.
    pub fn delete(logical_id: &str, type_name: &str, previous: Value) -> Self {
        Self { after: None, ..Self::update(logical_id, type_name, previous, Value::Null) }
    }

    pub(super) fn action(&self) -> &'static str {
        action(self.before.is_some(), self.after.is_some())
    }

    /// A request's `targetModel`, with its scalars as `encode` leaves them.
    pub(super) fn model(&self, encode: fn(&Value) -> Value) -> Value {
        let side = |properties: &Option<Value>| properties.as_ref().map_or(json!({}), encode);
        json!({"resourceProperties": side(&self.after), "previousResourceProperties": side(&self.before)})
    }

    /// An item of a change set's `changedResources`.
    pub(super) fn item(&self, line: usize) -> Value {
        let context =
            |properties: &Value| json!({"Properties": stringified(properties)}).to_string();
        json!({
            "logicalResourceId": self.logical_id,
            "resourceType": self.type_name,
            "action": self.action(),
            "lineNumber": self.after.as_ref().map(|_| line),
            "beforeContext": self.before.as_ref().map(context),
            "afterContext": self.after.as_ref().map(context),
        })
    }

    /// The resource's entry in the new template.
    pub(super) fn declaration(&self) -> Option<(String, Value)> {
        let resource = json!({"Type": self.type_name, "Properties": self.after.as_ref()?});
        Some((self.logical_id.clone(), resource))
    }
}

pub(super) fn action(exists_before: bool, exists_after: bool) -> &'static str {
    match (exists_before, exists_after) {
        (_, false) => "DELETE",
        (true, true) => "UPDATE",
        (false, true) => "CREATE",
    }
}

impl fmt::Debug for HookChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HookChange({} {})", self.action(), self.logical_id)
    }
}
