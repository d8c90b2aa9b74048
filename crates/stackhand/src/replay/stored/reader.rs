//! Reads a stored value, and finds the fields that its structs read but did not write.

use std::cell::RefCell;
use std::fmt;

use serde::de::value::{SeqDeserializer, U64Deserializer, UnitDeserializer};
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error as _, IgnoredAny, IntoDeserializer, MapAccess,
    VariantAccess, Visitor,
};
use serde_json::{Error, Map, Result, Value, json};

use super::{Notes, TypeName, content_of_some};

#[derive(Clone, Copy)]
pub(super) struct Reader<'de> {
    pub(super) json: &'de Value,
    pub(super) notes: &'de RefCell<Notes>,
}

impl<'de> Reader<'de> {
    fn of(self, json: &'de Value) -> Self {
        Self { json, ..self }
    }

    fn entries(
        self,
        object: &'de Map<String, Value>,
        fields: &'static [&'static str],
    ) -> Entries<'de> {
        Entries {
            reader: self,
            rest: object.iter(),
            fields,
            entry: None,
            probe: None,
            has_more_fields: false,
        }
    }

    fn read_struct<V: Visitor<'de>>(
        self,
        name: TypeName<'_>,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let Value::Object(object) = self.json else { return self.deserialize_any(visitor) };
        let unwritten: Vec<_> = {
            let notes = self.notes.borrow();
            let written = notes.fields.iter().find(|(it, _)| **it == name);
            let written = written.filter(|_| !name.1.is_empty() || !notes.enums.contains(name.0));
            let is_unwritten = |field: &&str| written.is_some_and(|(_, it)| !it.contains(field));
            fields.iter().copied().filter(is_unwritten).collect()
        };
        let mut entries = self.entries(object, fields);
        entries.probe = (!unwritten.is_empty()).then(|| (fields.len() - unwritten.len()) as u64);
        let value = visitor.visit_map(&mut entries);
        if entries.has_more_fields {
            self.notes.borrow_mut().unwritten = Some(unwritten.join("` or `"));
            return Err(Error::custom("a field is lost"));
        }
        value
    }
}

impl<'de> Deserializer<'de> for Reader<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.json {
            Value::Object(object) => visitor.visit_map(self.entries(object, &[])),
            Value::Array(items) => SeqDeserializer::new(items.iter().map(|item| self.of(item)))
                .deserialize_any(visitor),
            scalar => scalar.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.json {
            Value::Null => visitor.visit_none(),
            json => visitor.visit_some(self.of(content_of_some(json).unwrap_or(json))),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        match name.starts_with("$serde_json") {
            true => self.json.deserialize_newtype_struct(name, visitor),
            false => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.read_struct((name, ""), fields, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.json.as_object().filter(|it| it.len() == 1).and_then(|it| it.iter().next()) {
            Some((variant, json)) => visitor.visit_enum(Variant((name, variant), self.of(json))),
            None => self.json.deserialize_enum(name, variants, visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Error> for Reader<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct Entries<'de> {
    reader: Reader<'de>,
    rest: serde_json::map::Iter<'de>,
    fields: &'static [&'static str],
    entry: Option<(&'de String, &'de Value)>,
    /// A struct's list of fields holds aliases too. So it is offered, last, the field whose number is
    /// the count of those written: it takes that only if it has more.
    probe: Option<u64>,
    has_more_fields: bool,
}

impl<'de> MapAccess<'de> for Entries<'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.entry = self.rest.next();
        if let Some((key, _)) = self.entry {
            // Only within a map does serde_json read a number from a key.
            return json!({key: null}).deserialize_map(Key(seed));
        }
        let Some(number) = self.probe.take() else { return Ok(None) };
        let field = seed.deserialize(U64Deserializer::<Error>::new(number)).ok();
        self.has_more_fields = field.is_some();
        Ok(field)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let Some((key, json)) = self.entry else {
            self.has_more_fields =
                std::any::type_name::<V::Value>() != std::any::type_name::<IgnoredAny>();
            return seed.deserialize(UnitDeserializer::new());
        };
        seed.deserialize(self.reader.of(json)).inspect_err(|_| {
            let field = self.fields.iter().find(|field| *field == key);
            self.reader.notes.borrow_mut().trail.extend(field);
        })
    }
}

/// Reads a map's first key.
struct Key<K>(K);

impl<'de, K: DeserializeSeed<'de>> Visitor<'de> for Key<K> {
    type Value = Option<K::Value>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(
        self,
        mut map: A,
    ) -> std::result::Result<Self::Value, A::Error> {
        map.next_key_seed(self.0)
    }
}

struct Variant<'de>(TypeName<'de>, Reader<'de>);

impl<'de> EnumAccess<'de> for Variant<'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self)> {
        seed.deserialize(self.0.1.into_deserializer()).map(|variant| (variant, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        serde::Deserialize::deserialize(self.1)
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
        seed.deserialize(self.1)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.1.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.1.read_struct(self.0, fields, visitor)
    }
}
