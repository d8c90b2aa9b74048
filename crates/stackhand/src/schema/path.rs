//! Paths to properties, in which `*` stands for every item of a list.

use std::fmt;

use serde_json::{Map, Value};

#[derive(Clone, Default, PartialEq)]
pub(super) struct Path(pub(super) Vec<String>);

impl Path {
    /// Reads a JSON pointer into a model, such as `/Tags/0/Key`.
    pub(super) fn from_pointer(pointer: &str) -> Self {
        Self(
            pointer
                .split('/')
                .skip(1)
                .map(|key| key.replace("~1", "/").replace("~0", "~"))
                .collect(),
        )
    }

    /// Reads a schema's way of naming a property, such as `/properties/Tags/*/Key`.
    pub(super) fn from_schema_pointer(pointer: &str) -> Option<Self> {
        pointer
            .strip_prefix("/properties")
            .filter(|rest| rest.starts_with('/'))
            .map(Self::from_pointer)
    }

    pub(super) fn child(&self, key: &str) -> Self {
        Self(self.0.iter().cloned().chain([key.to_owned()]).collect())
    }

    pub(super) fn has_wildcard(&self) -> bool {
        self.0.iter().any(|key| key == "*")
    }

    /// Whether `other` is this path, or lies inside it.
    pub(super) fn holds(&self, other: &Self) -> bool {
        self.0.len() <= other.0.len()
            && self.0.iter().zip(&other.0).all(|(key, other)| key == "*" || key == other)
    }

    /// The way on from `outer`, if this path lies inside it.
    pub(super) fn below(&self, outer: &Self) -> Option<Self> {
        let rest = self.0.strip_prefix(outer.0.as_slice())?;
        (!rest.is_empty()).then(|| Self(rest.to_vec()))
    }

    pub(super) fn values<'a>(&self, model: &'a Value) -> Vec<&'a Value> {
        self.0.iter().fold(vec![model], |values, key| {
            let step = |value: &'a Value| match value {
                Value::Array(items) if key == "*" => items.iter().collect(),
                value => Vec::from_iter(value.get(key)),
            };
            values.into_iter().flat_map(step).collect()
        })
    }

    pub(super) fn set(&self, model: &mut Value, value: Value) {
        let slot = self.0.iter().fold(model, |parent, key| {
            if !parent.is_object() {
                *parent = Value::Object(Map::new());
            }
            &mut parent[key]
        });
        *slot = value;
    }

    pub(super) fn remove(&self, model: &mut Value) {
        fn remove(keys: &[String], value: &mut Value) {
            match (keys, value) {
                ([key], Value::Object(object)) => drop(object.remove(key)),
                ([key], Value::Array(items)) if key == "*" => items.clear(),
                ([key, rest @ ..], Value::Array(items)) if key == "*" => {
                    items.iter_mut().for_each(|item| remove(rest, item));
                }
                ([key, rest @ ..], Value::Object(object)) => {
                    object.get_mut(key).into_iter().for_each(|child| remove(rest, child));
                }
                _ => {}
            }
        }
        remove(&self.0, model);
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { f.write_str("Properties") } else { f.write_str(&self.0.join("/")) }
    }
}
