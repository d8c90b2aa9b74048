//! Writes a value as JSON, and notes its structs' fields.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::{Error, Map, Result, Value, json, to_value};

use super::{Notes, SOME, TypeName, content_of_some};

#[derive(Clone, Copy)]
pub(super) struct Writer<'a>(pub(super) &'a RefCell<Notes>);

/// A list, a map or a struct that is being written.
pub(super) struct Compound<'a> {
    writer: Writer<'a>,
    name: TypeName<'static>,
    items: Vec<Value>,
    entries: Map<String, Value>,
    key: String,
}

impl<'a> Writer<'a> {
    fn begin(self, name: &'static str, variant: &'static str) -> Result<Compound<'a>> {
        let (items, entries, key) = Default::default();
        Ok(Compound { writer: self, name: (name, variant), items, entries, key })
    }

    fn begin_struct(self, name: &'static str, variant: &'static str) -> Result<Compound<'a>> {
        self.0.borrow_mut().fields.entry((name, variant)).or_default();
        self.begin(name, variant)
    }
}

fn in_variant(variant: &str, content: Value) -> Value {
    match variant {
        "" => content,
        _ => Value::Object(Map::from_iter([(variant.to_owned(), content)])),
    }
}

fn finite(number: Value) -> Result<Value> {
    if number.is_null() { Err(Error::custom("JSON has only finite numbers")) } else { Ok(number) }
}

macro_rules! scalars {
    ($($method:ident $type:ty),+) => {$(
        fn $method(self, value: $type) -> Result<Value> {
            to_value(value)
        }
    )+};
}

impl<'a> Serializer for Writer<'a> {
    type Ok = Value;
    type Error = Error;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeStructVariant = Compound<'a>;

    scalars! {
        serialize_bool bool, serialize_char char, serialize_str &str, serialize_bytes &[u8],
        serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64, serialize_i128 i128,
        serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64, serialize_u128 u128
    }

    fn serialize_f32(self, value: f32) -> Result<Value> {
        finite(value.into())
    }

    fn serialize_f64(self, value: f64) -> Result<Value> {
        finite(value.into())
    }

    fn serialize_none(self) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Value> {
        let json = value.serialize(self)?;
        Ok(if json.is_null() || content_of_some(&json).is_some() {
            json!({SOME: json})
        } else {
            json
        })
    }

    fn serialize_unit(self) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_unit_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
    ) -> Result<Value> {
        self.0.borrow_mut().enums.insert(name);
        Ok(variant.into())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<Value> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<Value> {
        Ok(in_variant(variant, value.serialize(self)?))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'a>> {
        self.begin("", "")
    }

    fn serialize_tuple(self, _: usize) -> Result<Compound<'a>> {
        self.begin("", "")
    }

    fn serialize_tuple_struct(self, name: &'static str, _: usize) -> Result<Compound<'a>> {
        self.begin(name, "")
    }

    fn serialize_tuple_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Compound<'a>> {
        self.begin(name, variant)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a>> {
        self.begin("", "")
    }

    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Compound<'a>> {
        self.begin_struct(name, "")
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Compound<'a>> {
        self.begin_struct(name, variant)
    }
}

macro_rules! lists {
    ($($kind:ident $method:ident),+) => {$(
        impl ser::$kind for Compound<'_> {
            type Ok = Value;
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
                value.serialize(self.writer).map(|json| self.items.push(json))
            }

            fn end(self) -> Result<Value> {
                Ok(in_variant(self.name.1, self.items.into()))
            }
        }
    )+};
}

lists! {
    SerializeSeq serialize_element, SerializeTuple serialize_element,
    SerializeTupleStruct serialize_field, SerializeTupleVariant serialize_field
}

macro_rules! structs {
    ($($kind:ident),+) => {$(
        impl ser::$kind for Compound<'_> {
            type Ok = Value;
            type Error = Error;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, field: &'static str, value: &T) -> Result<()> {
                let json = value.serialize(self.writer);
                let json = json.inspect_err(|_| self.writer.0.borrow_mut().trail.push(field))?;
                self.entries.insert(field.to_owned(), json);
                ser::$kind::skip_field(self, field)
            }

            fn skip_field(&mut self, field: &'static str) -> Result<()> {
                self.writer.0.borrow_mut().fields.entry(self.name).or_default().insert(field);
                Ok(())
            }

            fn end(self) -> Result<Value> {
                Ok(in_variant(self.name.1, self.entries.into()))
            }
        }
    )+};
}

structs!(SerializeStruct, SerializeStructVariant);

impl ser::SerializeMap for Compound<'_> {
    type Ok = Value;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        // Only within a map does serde_json turn a key into text.
        let entry = serde_json::value::Serializer.collect_map([(key, ())])?;
        self.key = serde_json::from_value::<BTreeMap<String, ()>>(entry)?.into_keys().collect();
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.entries.insert(std::mem::take(&mut self.key), value.serialize(self.writer)?);
        Ok(())
    }

    fn end(self) -> Result<Value> {
        Ok(self.entries.into())
    }
}
