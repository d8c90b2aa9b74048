//! What a `Custom::` resource says of itself in place of a schema: what replaces it, and its attributes.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::schema::{Schema, flattened};
use crate::{Error, Resource, Result, schemaless};

/// The resource's schema, or a stand-in that has its create-only properties.
pub(crate) fn schema<R: Resource>() -> Result<Schema> {
    if R::SCHEMA != schemaless::SCHEMA {
        let twice = "A resource with a schema lists its create-only properties and its attributes \
                     there, and not in CREATE_ONLY or ATTRIBUTES.";
        let is_silent = R::CREATE_ONLY.is_empty() && R::ATTRIBUTES.is_none();
        return if is_silent { Schema::parse(R::SCHEMA) } else { Err(Error::internal(twice)) };
    }
    // A misspelt name would silently skip a replacement.
    if let Some((_, fields)) = schemaless::survey::<R::Model>(&json!({})).1.first() {
        let is_known = |path: &str| fields.iter().any(|it| path.split('/').next() == Some(it));
        if let Some(path) = R::CREATE_ONLY.iter().find(|path| !is_known(path)) {
            let fields = fields.join(", ");
            let message =
                format!("CREATE_ONLY names {path}, but the model's properties are: {fields}.");
            return Err(Error::internal(message));
        }
    }
    let mut document: Value = serde_json::from_str(schemaless::SCHEMA).map_err(Error::other)?;
    document["createOnlyProperties"] =
        R::CREATE_ONLY.iter().map(|path| json!(format!("/properties/{path}"))).collect();
    Schema::parse(&document.to_string())
}

/// The values in `model` that `named` lists, or else those that do not merely repeat one of `inputs`,
/// by the names that `Fn::GetAtt` uses.
pub(crate) fn attributes(
    model: &Value,
    named: Option<&[&str]>,
    inputs: &[Value],
) -> Map<String, Value> {
    let inputs: Vec<_> = inputs.iter().map(flattened).collect();
    let is_within = |name: &str, outer: &str| {
        name.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let mut attributes = flattened(model);
    attributes.retain(|name, value| match named {
        Some(named) => named.iter().any(|outer| is_within(name, outer)),
        None => !inputs.iter().filter_map(|input| input.get(name)).any(|it| repeats(value, it)),
    });
    attributes
}

/// A list that has been sorted or added to still gives away what it was given.
fn repeats(value: &Value, input: &Value) -> bool {
    value == input || (value.is_array() && !texts(value).is_disjoint(&texts(input)))
}

fn texts(value: &Value) -> HashSet<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(fields) => fields.values().flat_map(texts).collect(),
        scalar => scalar.as_str().into_iter().collect(),
    }
}
