//! Completes a list request, which need only have what `handlerSchema` asks for, into a model.

use serde_json::{Value, json};

use super::facets::Facets;

/// Ends the filling of a definition that requires itself.
const MOST_DEPTH: usize = 32;
const MOST_PLACEHOLDERS: usize = 1000;

pub(super) fn complete(facets: &Facets<'_>, mut filter: Value) -> Value {
    let mut allowance = MOST_PLACEHOLDERS;
    fill(facets, &mut filter, 0, &mut allowance);
    filter
}

fn fill(facets: &Facets<'_>, value: &mut Value, depth: usize, allowance: &mut usize) {
    match value {
        Value::Object(object) if depth < MOST_DEPTH => {
            for key in facets.required() {
                if *allowance > 0 && !object.contains_key(key) {
                    *allowance -= 1;
                    object.insert(key.to_owned(), placeholder(&facets.property(key)));
                }
            }
            for (key, inner) in object {
                fill(&facets.property(key), inner, depth + 1, allowance);
            }
        }
        Value::Array(items) => {
            let facets = facets.item();
            items.iter_mut().for_each(|item| fill(&facets, item, depth + 1, allowance));
        }
        _ => {}
    }
}

fn placeholder(facets: &Facets<'_>) -> Value {
    // A model may have an enum here, which no empty value would fit.
    if let Some(choice) = facets.first_choice() {
        return choice.clone();
    }
    let empty = [
        ("string", json!("")),
        ("integer", json!(0)),
        ("number", json!(0)),
        ("boolean", json!(false)),
        ("array", json!([])),
    ];
    match empty.into_iter().find(|(name, _)| facets.allows(name)) {
        Some((_, value)) => value,
        None if facets.item().is_empty() => json!({}),
        None => json!([]),
    }
}
