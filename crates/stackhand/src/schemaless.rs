//! Properties and attributes without a schema: of a `Custom::` resource that has none, or a hook's target.

use std::any::type_name;
use std::cell::RefCell;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::{Map, Value};

use crate::{Result, schema};

/// Stands in for a schema: any properties, and an identifier that is none of them.
pub(crate) const SCHEMA: &str = r#"{"primaryIdentifier": ["/properties/stackhand:id"]}"#;

/// The name by which a newtype asks to get a unit in place of a value that is not known yet.
pub(crate) const MAYBE_KNOWN: &str = "stackhand::MaybeKnown";

/// The objects that were read as structs, each with its struct's fields.
pub(crate) type Structs<'de> = Vec<(&'de Value, &'static [&'static str])>;

/// Whether `value` stands for one that CloudFormation settles later.
pub(crate) fn is_unknown(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains("{{changeSet:") || text.contains("{{resolve:"),
        Value::Object(object) => {
            // A macro or a loop may stand beside other keys, and add any more.
            object.keys().any(|key| key.starts_with("Fn::") || (key == "Ref" && object.len() == 1))
        }
        _ => false,
    }
}

/// CloudFormation sends every scalar as a string, so the type's own fields say what each must become.
pub(crate) fn deserialize<T: DeserializeOwned>(properties: &Value) -> Result<T> {
    schema::deserialize(Stringly(properties, Purpose::Resource))
}

/// The same for a hook, where only a `MaybeKnown` or a `Value` takes what is not known.
pub(crate) fn deserialize_known<T: DeserializeOwned>(properties: &Value) -> Result<T> {
    schema::deserialize(Stringly(properties, Purpose::Hook))
}

/// The same, with the structs that were met, even on the way to a failure.
pub(crate) fn survey<T: DeserializeOwned>(properties: &Value) -> (Option<T>, Structs<'_>) {
    let structs = RefCell::default();
    let model = T::deserialize(Stringly(properties, Purpose::Survey(&structs)));
    (model.ok(), structs.into_inner())
}

#[derive(Clone, Copy)]
enum Purpose<'a, 'de> {
    Resource,
    Hook,
    Survey(&'a RefCell<Structs<'de>>),
}

#[derive(Clone, Copy)]
struct Stringly<'a, 'de>(&'de Value, Purpose<'a, 'de>);

impl<'de> Stringly<'_, 'de> {
    /// Notes that the value is read as a struct with these fields.
    fn note(self, fields: &'static [&'static str]) {
        if let Purpose::Survey(structs) = self.1 {
            structs.borrow_mut().push((self.0, fields));
        }
    }

    /// Keeps a hook from judging a placeholder as the value. A `Value` shows it for what it is.
    fn refuse_unknown<T>(self) -> serde_json::Result<()> {
        let is_plain = matches!(self.1, Purpose::Hook) && type_name::<T>() != type_name::<Value>();
        if is_plain && is_unknown(self.0) {
            Err(serde_json::Error::custom(schema::NOT_KNOWN))
        } else {
            Ok(())
        }
    }

    fn entries(
        self,
        object: &'de Map<String, Value>,
    ) -> MapDeserializer<'de, impl Iterator<Item = (&'de str, Self)>, serde_json::Error> {
        MapDeserializer::new(
            object.iter().map(move |(key, value)| (key.as_str(), Self(value, self.1))),
        )
    }

    fn parsed<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        let parsed =
            self.0.as_str().and_then(|text| text.trim().to_ascii_lowercase().parse::<Value>().ok());
        match parsed {
            Some(scalar @ (Value::Number(_) | Value::Bool(_))) => scalar.deserialize_any(visitor),
            _ => self.deserialize_any(visitor),
        }
    }
}

macro_rules! parse_from_text {
    ($($method:ident)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
            self.parsed(visitor)
        }
    )+};
}

impl<'de> Deserializer<'de> for Stringly<'_, 'de> {
    type Error = serde_json::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        self.refuse_unknown::<V::Value>()?;
        match self.0 {
            Value::Object(object) => self.entries(object).deserialize_any(visitor),
            Value::Array(items) => {
                SeqDeserializer::new(items.iter().map(|item| Self(item, self.1)))
                    .deserialize_any(visitor)
            }
            scalar => scalar.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> serde_json::Result<V::Value> {
        if name == MAYBE_KNOWN && is_unknown(self.0) {
            return visitor.visit_unit();
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        match self.0 {
            Value::Number(_) | Value::Bool(_) => visitor.visit_string(self.0.to_string()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> serde_json::Result<V::Value> {
        self.refuse_unknown::<V::Value>()?;
        match self.0 {
            Value::Object(object) => {
                visitor.visit_enum(MapAccessDeserializer::new(self.entries(object)))
            }
            other => other.deserialize_enum(name, variants, visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> serde_json::Result<V::Value> {
        self.note(fields);
        self.deserialize_any(visitor)
    }

    /// The model of a resource without properties, which come as an empty object.
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        self.note(&[]);
        if self.0.is_object() { visitor.visit_unit() } else { self.deserialize_any(visitor) }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> serde_json::Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        visitor.visit_unit()
    }

    parse_from_text! {
        deserialize_bool deserialize_f32 deserialize_f64
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }

    serde::forward_to_deserialize_any! {
        char str bytes byte_buf seq tuple tuple_struct map identifier
    }
}

impl<'de> IntoDeserializer<'de, serde_json::Error> for Stringly<'_, 'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
