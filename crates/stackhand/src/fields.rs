//! Reads an event one field at a time, so that a bad field never costs us the means to answer.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::text::grouped;
use crate::{Code, Error, Result, Tags};

/// As large as a whole template may be.
pub(crate) const LARGEST_PROPERTIES: usize = 1 << 20;
const DEEPEST_NESTING: usize = 64;

#[derive(Default)]
pub(crate) struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    /// Anything but a JSON object has no fields, and a null is the same as nothing.
    pub(crate) fn parse(json: &'a str) -> Self {
        let mut fields: BTreeMap<String, &RawValue> =
            serde_json::from_str(json).unwrap_or_default();
        fields.retain(|_, value| value.get() != "null");
        Self(fields)
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The field's JSON text.
    pub(crate) fn raw(&self, key: &str) -> Option<&'a str> {
        self.0.get(key).map(|value| value.get())
    }

    /// Each field's name and JSON text.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.get()))
    }

    /// The text of a document that comes inside a string, or as JSON in its place.
    pub(crate) fn document(&self, key: &str) -> Option<String> {
        let raw = self.raw(key)?;
        if raw.starts_with(['{', '[']) { Some(raw.to_owned()) } else { self.text(key) }
    }

    /// A whole number, which may come as a string.
    pub(crate) fn count(&self, key: &str) -> Option<u64> {
        self.raw(key)?.trim_matches('"').parse().ok()
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }

    pub(crate) fn text(&self, key: &str) -> Option<String> {
        self.get::<String>(key).filter(|text| !text.is_empty())
    }

    pub(crate) fn nested(&self, key: &str) -> Self {
        self.0.get(key).map(|value| Self::parse(value.get())).unwrap_or_default()
    }

    pub(crate) fn tags(&self, key: &str) -> Tags {
        let tags = self.nested(key);
        let value =
            |key: &str, raw: &RawValue| tags.get(key).unwrap_or_else(|| raw.get().to_owned());
        tags.0.iter().map(|(key, raw)| (key.clone(), value(key, raw))).collect()
    }

    /// SNS delivers one record at a time.
    pub(crate) fn sns_message(&self) -> Option<String> {
        let records: Vec<&RawValue> = serde_json::from_str(self.0.get("Records")?.get()).ok()?;
        Self::parse(records.first()?.get()).nested("Sns").text("Message")
    }

    /// A set of properties, which is empty if the field is absent.
    pub(crate) fn properties(&self, key: &str) -> Result<Value> {
        Self::read_properties(self.raw(key).unwrap_or("{}"))
    }

    pub(crate) fn read_properties(json: &str) -> Result<Value> {
        let refuse =
            |why: String| Err(Error::new(Code::InvalidRequest, format!("The properties {why}.")));
        if json.len() > LARGEST_PROPERTIES {
            let (size, limit) = (grouped(json.len()), grouped(LARGEST_PROPERTIES));
            return refuse(format!("take {size} bytes, and the limit is {limit}"));
        }
        let too_deep = || refuse(format!("are nested more than {DEEPEST_NESTING} levels deep"));
        match serde_json::from_str::<Value>(json) {
            Ok(properties) if depth(&properties) > DEEPEST_NESTING => too_deep(),
            Ok(properties) if properties.is_object() => Ok(properties),
            Ok(_) => refuse("are not an object of names and values".to_owned()),
            Err(error) if error.to_string().starts_with("recursion limit") => too_deep(),
            Err(error) => refuse(format!("cannot be read: {error}")),
        }
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Object(object) => 1 + object.values().map(depth).max().unwrap_or_default(),
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or_default(),
        _ => 0,
    }
}
