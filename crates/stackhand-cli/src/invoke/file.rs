//! The files that a user names, and properties as CloudFormation would send them.

use std::fmt::Display;
use std::path::Path;

use serde_json::Value;
use stackhand::plain_text;
use stackhand_rehearse::Source;

use crate::Refusal;

pub(super) fn refusal(path: &Path, cause: impl Display) -> Refusal {
    plain_text(&format!("{}: {cause}", path.display())).into()
}

/// A JSON object whose scalars keep their types.
pub(super) fn json(path: &Path) -> Result<Value, Refusal> {
    let value: Value = serde_json::from_str(&stackhand_project::read_text(path)?)
        .map_err(|error| refusal(path, format!("not valid JSON: {error}")))?;
    if value.is_object() { Ok(value) } else { Err(refusal(path, "expected a JSON object")) }
}

/// Reads JSON or YAML, adding to `notes` whatever its author may not expect.
pub(super) fn properties(path: &Path, notes: &mut Vec<String>) -> Result<Value, Refusal> {
    let mut remarks = Vec::new();
    let properties = Source::read(path)?.to_json(&mut remarks)?;
    notes.extend(remarks.iter().map(|remark| plain_text(remark)));

    let is_resource = |value: &Value| {
        value["Type"].as_str().is_some_and(|name| name.contains("::"))
            && value["Properties"].is_object()
    };
    let declares = |value: &Value| value.as_object().is_some_and(|it| it.values().any(is_resource));
    let checked = if !properties.is_object() {
        Err("expected the properties' names and values, or {} for none".to_owned())
    } else if is_resource(&properties) || declares(&properties["Resources"]) {
        Err("this is a template or a resource; give only what is under Properties".to_owned())
    } else if properties["RequestType"].is_string() && properties["ResponseURL"].is_string()
        || properties["requestData"]["resourceProperties"].is_object()
    {
        Err("this is an event; pass it with --event".to_owned())
    } else {
        check_resolved(&properties, "")
    };
    checked.map_err(|cause| refusal(path, cause))?;
    Ok(properties)
}

/// Refuses what CloudFormation would never hand to a handler.
fn check_resolved(value: &Value, place: &str) -> Result<(), String> {
    match value {
        Value::Null => Err(format!("{place} is empty; give it a value or remove it")),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| check_resolved(item, &format!("{place}/{index}"))),
        Value::Object(map) => map.iter().try_for_each(|(key, item)| {
            if key.starts_with("Fn::") || (key == "Ref" && map.len() == 1 && !place.is_empty()) {
                return Err(format!("{place}/{key} needs a stack; write the value itself"));
            }
            check_resolved(item, &format!("{place}/{key}"))
        }),
        _ => Ok(()),
    }
}
