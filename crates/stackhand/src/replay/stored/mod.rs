//! A step's value in the journal. It comes back as it was, or is refused.
//!
//! The form is serde_json's, but for a `Some` whose content would read as `None`.

mod reader;
mod writer;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::reader::Reader;
use self::writer::Writer;
use crate::text::ascii_json;
use crate::{Error, Result};

/// A value that a step may return or keep: anything that serde can write and read back.
///
/// The AWS SDK's types are not, on purpose. The journal has to stay small, so return only the few
/// fields that later steps need.
///
/// A value that would not come back as it was fails its step: a number that is not finite, or a field
/// under `skip_serializing` or `skip_deserializing`. Serde hides a `skip` field altogether, and a
/// `skip_serializing` one under `flatten`, `tag` or `untagged`: those come back as their defaults.
///
/// ```
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Rollout {
///     deployment: String,
/// }
///
/// fn can_be_stored<T: stackhand::Stored>() {}
/// can_be_stored::<Rollout>();
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in the journal",
    label = "a step's result is stored, and replayed in later invocations",
    note = "return only the fields that later steps need, in a type that derives `Serialize` and `Deserialize`"
)]
pub trait Stored: Serialize + DeserializeOwned + Send {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + Send> Stored for T {}

/// The only key of an object that stands for `Some` of its value.
const SOME: &str = "stackhand:some";

/// A type's name, and its variant's or nothing.
type TypeName<'a> = (&'a str, &'a str);

/// What writing and reading a value have shown of its type.
#[derive(Default)]
struct Notes {
    /// The fields that each struct wrote, or left out by `skip_serializing_if`.
    fields: HashMap<TypeName<'static>, HashSet<&'static str>>,
    /// An adjacently tagged enum passes for a struct.
    enums: HashSet<&'static str>,
    /// The fields that an error has passed through, innermost first. A map's keys are data, and stay out.
    trail: Vec<&'static str>,
    /// The names of a field that is read but never written.
    unwritten: Option<String>,
}

fn content_of_some(json: &Value) -> Option<&Value> {
    json.as_object().filter(|object| object.len() == 1)?.get(SOME)
}

/// Reads what [`encode`] wrote.
pub(crate) fn decode<T: DeserializeOwned>(json: &Value) -> Option<T> {
    T::deserialize(Reader { json, notes: &RefCell::default() }).ok()
}

/// The stored form of a value of the step `name`, and the value as a replay gets it.
pub(crate) fn encode<T: Serialize + DeserializeOwned>(name: &str, value: &T) -> Result<(Value, T)> {
    let notes = RefCell::default();
    round_trip(value, &notes).map_err(|why| {
        let Notes { mut trail, unwritten, .. } = notes.take();
        trail.reverse();
        let why = unwritten.map_or(why, |field| {
            format!("`{field}` is never serialized, and would be lost. Use a type that keeps it, or lacks it")
        });
        let place = if trail.is_empty() { String::new() } else { format!(" at `{}`", trail.join("/")) };
        Error::internal(format!("Step \"{name}\" cannot store its value{place}: {why}."))
    })
}

fn round_trip<T: Serialize + DeserializeOwned>(
    value: &T,
    notes: &RefCell<Notes>,
) -> Result<(Value, T), String> {
    // Serde's own words would quote the value.
    let unreadable = |_| "it does not read back from JSON".to_owned();
    let write = |value: &T| {
        let json = value.serialize(Writer(notes)).map_err(|error| error.to_string())?;
        // Through text, as in a later invocation.
        serde_json::from_str::<Value>(&ascii_json(&json)).map_err(unreadable)
    };
    let json = write(value)?;
    let read_back = T::deserialize(Reader { json: &json, notes }).map_err(unreadable)?;
    let again = write(&read_back)?;
    if differs(&json, &again, &mut notes.borrow_mut()) {
        return Err("it reads back from JSON as another value".to_owned());
    }
    Ok((json, read_back))
}

/// Leaves the way to a difference in the trail. Order is none, since a set has its own each time.
fn differs(first: &Value, second: &Value, notes: &mut Notes) -> bool {
    if first == second || unordered(first) == unordered(second) {
        return false;
    }
    match (first, second) {
        (Value::Object(fields), Value::Object(others)) => {
            let mut keys = fields.keys().chain(others.keys());
            if let Some(key) = keys.find(|key| differs(&first[key], &second[key], notes)) {
                let field =
                    notes.fields.values().find_map(|known| known.get(key.as_str()).copied());
                notes.trail.extend(field);
            }
        }
        (Value::Array(items), Value::Array(others)) => {
            items.iter().zip(others).any(|(item, other)| differs(item, other, notes));
        }
        _ => {}
    }
    true
}

fn unordered(json: &Value) -> String {
    let (kind, mut parts): (_, Vec<_>) = match json {
        Value::Array(items) => ("list", items.iter().map(unordered).collect()),
        Value::Object(fields) => {
            ("map", fields.iter().map(|(key, it)| format!("{key:?}:{}", unordered(it))).collect())
        }
        scalar => return scalar.to_string(),
    };
    parts.sort();
    format!("{kind}({})", parts.join(","))
}
