//! Between properties in a template's spelling and the SDK's types, through the SDK's own codec.

use aws_smithy_json::codec::JsonCodec;
use aws_smithy_schema::codec::Codec;
use aws_smithy_schema::serde::{
    SerdeError, SerializableStruct, ShapeDeserializer, ShapeSerializer,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use stackhand::{Code, Error, Result};

/// Properties whose keys are the user's own, and are passed on untouched.
pub const FREE_FORM: [&str; 2] = ["HookDetails", "Options"];
/// The one name that differs by more than its first letter: the template's, then ECS's.
const RENAMED: (&str, &str) = ("PlacementStrategies", "placementStrategy");

/// Reads one of the SDK's values as a model, or as JSON in a template's spelling.
pub fn from_sdk<T: DeserializeOwned>(shape: &dyn SerializableStruct) -> Result<T> {
    let mut serializer = JsonCodec::default().create_serializer();
    let written = serializer.write_struct(shape.schema(), shape).ok();
    let json = written.and_then(|()| serde_json::from_slice(&serializer.finish()).ok());
    let model = json.and_then(|json| serde_json::from_value(respell(json, template_key)).ok());
    model.ok_or_else(mismatch)
}

/// Makes one of the SDK's values, given its type's `deserialize`. Keys that the type lacks are skipped.
pub fn to_sdk<T>(
    properties: &impl Serialize,
    deserialize: fn(&mut dyn ShapeDeserializer) -> Result<T, SerdeError>,
) -> Result<T> {
    let json = serde_json::to_value(properties).map_err(|_| mismatch())?;
    let json = respell(json, ecs_key).to_string();
    deserialize(&mut JsonCodec::default().create_deserializer(json.as_bytes()))
        .map_err(|_| mismatch())
}

/// The codec's own message is left out, because it may quote a write-only value.
fn mismatch() -> Error {
    Error::new(Code::InternalFailure, "The AWS SDK's types do not match the schema's properties.")
}

fn respell(value: Value, spell: fn(&str) -> String) -> Value {
    let entry = |(key, value): (String, Value)| {
        let free_form = FREE_FORM.iter().any(|name| name.eq_ignore_ascii_case(&key));
        (spell(&key), if free_form { value } else { respell(value, spell) })
    };
    match value {
        Value::Object(object) => object.into_iter().map(entry).collect(),
        Value::Array(items) => items.into_iter().map(|item| respell(item, spell)).collect(),
        scalar => scalar,
    }
}

fn ecs_key(key: &str) -> String {
    if key == RENAMED.0 { RENAMED.1.into() } else { with_initial(key, char::to_ascii_lowercase) }
}

fn template_key(key: &str) -> String {
    if key == RENAMED.1 { RENAMED.0.into() } else { with_initial(key, char::to_ascii_uppercase) }
}

fn with_initial(key: &str, case: fn(&char) -> char) -> String {
    let mut letters = key.chars();
    letters.next().iter().map(case).chain(letters).collect()
}
