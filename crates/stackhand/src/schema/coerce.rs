//! CloudFormation sends every scalar as a string, and other callers send native values. Both become
//! what the schema asks for. What cannot be converted is left for validation to name.

use serde_json::{Number, Value};

use super::facets::Facets;

pub(super) fn coerce(facets: &Facets<'_>, value: Value) -> Value {
    match value {
        Value::Object(object) => {
            let convert_entry = |(key, value): (String, Value)| {
                let value = coerce(&facets.property(&key), value);
                (key, value)
            };
            object.into_iter().map(convert_entry).collect()
        }
        Value::Array(items) => {
            let facets = facets.item();
            items.into_iter().map(|item| coerce(&facets, item)).collect()
        }
        scalar => convert_scalar(facets, &scalar).unwrap_or(scalar),
    }
}

fn convert_scalar(facets: &Facets<'_>, scalar: &Value) -> Option<Value> {
    let numeric = || facets.allows("integer") || facets.allows("number");
    match scalar {
        Value::String(_) if facets.allows("string") => None,
        Value::String(text) => {
            let boolean =
                text.to_ascii_lowercase().parse::<bool>().ok().filter(|_| facets.allows("boolean"));
            boolean.map(Value::Bool).or_else(|| number(text).filter(|_| numeric()))
        }
        Value::Number(native) if numeric() => number(&native.to_string()),
        Value::Bool(_) if facets.allows("boolean") => None,
        Value::Number(_) | Value::Bool(_) if facets.allows("string") => {
            Some(scalar.to_string().into())
        }
        _ => None,
    }
}

/// A whole number becomes an integer however it is written, so that `2.0` fits an integer field.
fn number(text: &str) -> Option<Value> {
    const LARGEST_EXACT_FLOAT: f64 = (1_u64 << 53) as f64;
    if let Ok(integer) = text.parse::<i128>() {
        return Number::from_i128(integer)
            .or_else(|| Number::from_f64(integer as f64))
            .map(Value::Number);
    }
    let float = text.parse::<f64>().ok()?;
    if float.fract() == 0.0 && float.abs() < LARGEST_EXACT_FLOAT {
        return Some((float as i64).into());
    }
    Number::from_f64(float).map(Value::Number)
}
