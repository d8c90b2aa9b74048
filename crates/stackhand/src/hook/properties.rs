//! Finds a resource's properties in JSON text, and parses them when the hook asks.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::fields::Fields;
use crate::schema::without_nulls;
use crate::text::shorten;
use crate::{Error, Result, schemaless};

pub(super) const LONGEST_NAME: usize = 255;

pub(crate) fn object(json: &str) -> Result<Fields<'_>> {
    let json = json.trim_start_matches('\u{feff}');
    // A syntax error says where it is, and quotes nothing.
    match serde_json::from_str::<&RawValue>(json) {
        Ok(value) if value.get().starts_with('{') => Ok(Fields::parse(json)),
        Ok(_) => Err(Error::internal("not a JSON object.")),
        Err(error) => Err(Error::internal(format!("not JSON: {error}."))),
    }
}

/// The JSON text of a resource's `Properties`. A tree takes twenty times the memory, so it is built
/// only when the hook reads them.
pub(crate) fn properties_of(resource: &Fields<'_>) -> Result<Arc<str>> {
    let json = resource.raw("Properties").unwrap_or("{}");
    if !json.starts_with('{') {
        parse_properties(json)?;
    }
    Ok(json.into())
}

/// Parses a resource's properties, or the placeholder that stands for them all.
pub(super) fn parse_properties(json: &str) -> Result<Value> {
    match serde_json::from_str::<String>(json).map(Value::from) {
        Ok(placeholder) if schemaless::is_unknown(&placeholder) => Ok(placeholder),
        _ => {
            let properties = without_nulls(Fields::read_properties(json)?);
            refuse_macros(&Fields::parse(json)).map(|()| properties)
        }
    }
}

pub(super) fn refuse_macros(fields: &Fields<'_>) -> Result<()> {
    match fields.entries().find(|(key, _)| key.starts_with("Fn::")) {
        Some((key, _)) => Err(unexpanded(&shorten(key, LONGEST_NAME))),
        None => Ok(()),
    }
}

pub(super) fn unexpanded(what: &str) -> Error {
    Error::internal(format!(
        "{what} hides what it makes until CloudFormation expands it. Have the hook judge this stack's \
         resources or change sets instead."
    ))
}
