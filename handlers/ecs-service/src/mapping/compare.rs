//! Whether a value is already live, although ECS respells values and fills in defaults.

use serde_json::{Value, json};
use stackhand_ecs::short_name;
use stackhand_ecs::wire::FREE_FORM;

use super::properties::{Property, Row, items};

const ORDERED: [&str; 2] = ["LifecycleHooks", "PlacementStrategies"];

/// One spelling for all the values of `property` that mean the same in `template`.
pub(super) fn normal(property: &Row, value: &Value, template: &Value) -> Value {
    let mut value = property.or_reset(value, template);
    let defaults = property.inner_defaults(&value, template);
    fill(&mut value, &defaults);
    match property.property {
        // With none of its own, a service may show the strategy of its cluster.
        Property::CapacityProviderStrategy if is_empty(&value) => Value::Null,
        Property::ServiceConnectConfiguration if value["Enabled"] == false => {
            json!({ "Enabled": false })
        }
        _ => canonical(property.name, value),
    }
}

/// Whether going from `from` to `to` leaves nothing to send. All three are in normal form.
///
/// When `live` could be either, it is taken to be `from`: sending twice is the lesser harm.
pub(super) fn has_arrived(name: &str, from: &Value, to: &Value, live: &Value) -> bool {
    to == live || (agrees(name, from, to, live) && (from.is_null() || !shows(name, from, live)))
}

/// Whether `live` has everything that `stated` states.
pub(super) fn shows(name: &str, stated: &Value, live: &Value) -> bool {
    agrees(name, &Value::Null, stated, live)
}

/// `live` has what `to` states, and no longer has what only `from` stated.
fn agrees(key: &str, from: &Value, to: &Value, live: &Value) -> bool {
    match to {
        Value::Null => is_empty(live) || from.is_null() || !shows(key, from, live),
        _ if is_empty(to) => is_empty(live),
        Value::Object(object) => (object.keys())
            .chain(from.as_object().into_iter().flat_map(|from| from.keys()))
            .all(|key| agrees(key, &from[key], &to[key], &live[key])),
        Value::Array(list) => {
            list.len() == items(live).len()
                && (0..list.len()).all(|i| agrees(key, &from[i], &to[i], &live[i]))
        }
        Value::String(stated) => live.as_str().is_some_and(|live| may_mean(key, stated, live)),
        Value::Number(number) => number.as_f64() == live.as_f64(),
        Value::Bool(_) => to == live,
    }
}

/// Whether ECS may have resolved `stated` to `live`.
fn may_mean(key: &str, stated: &str, live: &str) -> bool {
    stated == live
        || match key {
            "TaskDefinition" => live.split_once(':').is_some_and(|(family, _)| family == stated),
            "PlatformVersion" => stated == "LATEST",
            "Namespace" => stated.starts_with("arn:") != live.starts_with("arn:"),
            _ => false,
        }
}

pub(super) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(list) => list.is_empty(),
        Value::Object(object) => object.is_empty(),
        _ => false,
    }
}

fn fill(value: &mut Value, defaults: &Value) {
    match (value, defaults) {
        (Value::Object(object), Value::Object(defaults)) => {
            for (key, default) in defaults {
                fill(object.entry(key).or_insert_with(|| default.clone()), default);
            }
        }
        (Value::Array(list), _) => list.iter_mut().for_each(|item| fill(item, &defaults[0])),
        _ => {}
    }
}

/// States each default that `value` leaves out and one of `others` departs from.
///
/// ECS merges a deployment configuration into the old one, so silence would keep the old setting.
pub(super) fn spell_out_resets(value: &mut Value, defaults: &Value, others: &[&Value]) {
    let (Value::Object(object), Value::Object(defaults)) = (value, defaults) else { return };
    for (key, default) in defaults {
        let others: Vec<&Value> = others.iter().map(|other| &other[key]).collect();
        if others.iter().all(|other| is_default(other, default)) {
            continue;
        }
        let stated = object.entry(key).or_insert_with(|| default.clone());
        spell_out_resets(stated, default, &others);
    }
}

fn is_default(value: &Value, default: &Value) -> bool {
    match default {
        Value::Object(parts) => parts.iter().all(|(key, part)| is_default(&value[key], part)),
        _ => value.is_null() || value == default,
    }
}

fn canonical(key: &str, value: Value) -> Value {
    match value {
        _ if FREE_FORM.contains(&key) => value,
        Value::Object(mut object) => {
            object.sort_keys();
            let entry = |(key, value): (String, Value)| (key.clone(), canonical(&key, value));
            object.into_iter().map(entry).collect()
        }
        Value::Array(list) => {
            let mut list: Vec<Value> = list.into_iter().map(|item| canonical(key, item)).collect();
            if !ORDERED.contains(&key) {
                list.sort_by_cached_key(Value::to_string);
            }
            list.into()
        }
        Value::String(text) => match (key, text.to_ascii_uppercase().as_str()) {
            ("TaskDefinition", _) => short_name(&text).into(),
            ("Field", "HOST") => "instanceId".into(),
            ("Field", resource @ ("CPU" | "GPU" | "MEMORY")) => resource.into(),
            _ => text.into(),
        },
        scalar => scalar,
    }
}
