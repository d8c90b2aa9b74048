//! A request's two sets of properties, and their compact forms.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec_with_limit;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::is_default;
use crate::fields::LARGEST_PROPERTIES;
use crate::protocol::custom::limits::LARGEST_INLINE_PROPERTIES;
use crate::text::ascii_json;

/// Two sets of properties, with every character escaped.
pub(super) const LARGEST_INFLATED: usize = 8 * LARGEST_PROPERTIES;
/// Below this, base64 costs more than deflate saves.
const SMALLEST_WORTH_PACKING: usize = 400;

/// Both are coerced, and either may be invalid.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Properties {
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) new: Option<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) old: Option<Difference>,
}

/// How an operation keeps its properties.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Payload {
    Plain(Properties),
    /// Deflated, and in base64.
    Packed(String),
    /// The same, cut into this many rows of the table.
    Parts(usize),
}

impl Properties {
    pub(crate) fn of(new: Option<Value>, old: Option<&Value>) -> Self {
        Self { old: new.as_ref().zip(old).map(|(new, old)| Difference::between(new, old)), new }
    }

    pub(crate) fn old(&self) -> Option<Value> {
        Some(self.old.as_ref()?.apply(self.new.as_ref()?))
    }

    /// The old set or the new one.
    pub(crate) fn select(&self, old: bool) -> Option<Value> {
        if old { self.old() } else { self.new.clone() }
    }

    /// The smaller of the plain and the packed form.
    pub(crate) fn payload(&self) -> Payload {
        let plain = ascii_json(self);
        let pack = || BASE64.encode(compress_to_vec(plain.as_bytes(), 9));
        let packed = (plain.len() >= SMALLEST_WORTH_PACKING).then(pack);
        // Properties that cannot be inline must be packed, to be cut into parts.
        let is_large = plain.len() > LARGEST_INLINE_PROPERTIES;
        match packed.filter(|packed| is_large || packed.len() < plain.len()) {
            Some(packed) => Payload::Packed(packed),
            None => Payload::Plain(self.clone()),
        }
    }
}

pub(crate) fn unpack<T: DeserializeOwned>(packed: &str) -> Option<T> {
    let deflated = BASE64.decode(packed).ok()?;
    serde_json::from_slice(&decompress_to_vec_with_limit(&deflated, LARGEST_INFLATED).ok()?).ok()
}

/// The old properties, as the top-level ones that differ from the new. A null was absent.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Difference(Map<String, Value>);

impl Difference {
    fn between(new: &Value, old: &Value) -> Self {
        let keys = [new, old].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
        let changed = keys.filter(|key| new[key] != old[key]);
        Self(changed.map(|key| (key.clone(), old[key].clone())).collect())
    }

    pub(super) fn apply(&self, new: &Value) -> Value {
        let mut old = new.as_object().cloned().unwrap_or_default();
        old.extend(self.0.clone());
        old.retain(|_, value| !value.is_null());
        old.into()
    }
}
