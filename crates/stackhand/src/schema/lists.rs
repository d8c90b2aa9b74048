//! Reads a schema's lists of properties, such as `createOnlyProperties`. A misspelling there would
//! silently skip a replacement or show a secret, so it is refused.

use serde_json::Value;

use super::facets::Facets;
use super::path::Path;
use super::problems::closest;

const LISTS: [&str; 5] = [
    "primaryIdentifier",
    "readOnlyProperties",
    "writeOnlyProperties",
    "createOnlyProperties",
    "conditionalCreateOnlyProperties",
];
/// From `Property` to `Properties`. Keys that are further off may be CloudFormation's own.
const MOST_SLIPS: usize = 3;

pub(super) fn paths(document: &Value, list: &str) -> Result<Vec<Path>, String> {
    let pointers = match &document[list] {
        Value::Array(pointers) => pointers.as_slice(),
        Value::Null => &[],
        _ => return Err(format!("{list} must be a list")),
    };
    let parse = |pointer: &Value| {
        let path = pointer.as_str().and_then(Path::from_schema_pointer);
        let path = path.ok_or_else(|| "not a path under /properties/".to_owned());
        path.and_then(|path| require_declared(document, &path).map(|()| path))
            .map_err(|why| format!("{list} has {pointer}, {why}"))
    };
    pointers.iter().map(parse).collect()
}

pub(super) fn refuse_misspelt_lists(document: &Value) -> Result<(), String> {
    let keys = document.as_object().into_iter().flat_map(|object| object.keys());
    for key in keys.filter(|key| !LISTS.contains(&key.as_str())) {
        let slips = |list: &str| strsim::levenshtein(&key.to_lowercase(), &list.to_lowercase());
        if let Some(list) = LISTS.into_iter().find(|list| slips(list) <= MOST_SLIPS) {
            return Err(format!("its key {key} must be spelt {list}"));
        }
    }
    Ok(())
}

/// Below a free-form object, any path will do.
fn require_declared(document: &Value, path: &Path) -> Result<(), String> {
    let mut parent = Facets::new(document, [document]);
    for key in &path.0 {
        let child = if key == "*" { parent.item() } else { parent.property(key) };
        if child.is_empty() && parent.property_names().next().is_some() {
            let hint = closest(key, parent.property_names());
            let hint = hint.map(|name| format!(" (did you mean {name}?)")).unwrap_or_default();
            return Err(format!("but no {key} is declared there{hint}"));
        }
        if child.is_empty() && key != "*" && parent.allows("array") {
            return Err(format!("but the items of a list are named with /*/ before {key}"));
        }
        parent = child;
    }
    Ok(())
}
