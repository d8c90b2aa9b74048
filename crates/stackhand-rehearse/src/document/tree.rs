//! Builds the tree from JSON text. Each raw value is a slice of that text, so its address gives its line.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Map, Node, Value, scalar};
use crate::error::{Checked, Remark};

const MAX_DEPTH: usize = 64;

pub(super) fn build(json: &str, notes: &mut Vec<Remark>) -> Checked<Node> {
    let line_ends = json.matches('\n').map(str::as_ptr).collect();
    let mut builder = Builder { line_ends, notes };
    builder.node(builder.read(json)?, 1)
}

struct Builder<'a> {
    line_ends: Vec<*const u8>,
    notes: &'a mut Vec<Remark>,
}

impl Builder<'_> {
    fn line(&self, part: &str) -> usize {
        1 + self.line_ends.partition_point(|end| *end < part.as_ptr())
    }

    fn read<'j, T: Deserialize<'j>>(&self, part: &'j str) -> Checked<T> {
        serde_json::from_str(part).map_err(|error| {
            // Skipping over a raw value names a mistake less well than reading it does.
            let error = serde_json::from_str::<serde_json::Value>(part).err().unwrap_or(error);
            let message = error.to_string();
            let cause = message.split(" at line ").next().unwrap_or_default();
            Remark::new(self.line(part) + error.line() - 1, format!("not valid JSON: {cause}"))
        })
    }

    fn node(&mut self, raw: &RawValue, depth: usize) -> Checked<Node> {
        let (json, line) = (raw.get(), self.line(raw.get()));
        if depth > MAX_DEPTH {
            return Err(Remark::new(line, format!("nested more than {MAX_DEPTH} levels deep")));
        }
        let value = match json.as_bytes() {
            [b'{', ..] => Value::Map(self.map(self.read(json)?, depth)?),
            [b'[', ..] => {
                let items = self.read::<Vec<&RawValue>>(json)?.into_iter();
                Value::List(items.map(|item| self.node(item, depth + 1)).collect::<Checked<_>>()?)
            }
            [b'"', ..] => Value::Text(self.read(json)?),
            b"null" => Value::Null,
            _ => match self.read::<serde_json::Value>(json)? {
                number if number.is_f64() => Value::Text(scalar::float(self.read(json)?)),
                other => Value::Text(other.to_string()),
            },
        };
        Ok(Node::new(line, value))
    }

    fn map(&mut self, entries: Entries<'_>, depth: usize) -> Checked<Map> {
        let mut map = Map::new();
        for (key, value) in entries.0 {
            let (line, key) = (self.line(key.get()), self.read::<String>(key.get())?);
            let node = Node::new(line, self.node(value, depth + 1)?.value);
            if let Some(earlier) = map.insert(key.clone(), node) {
                let text = format!("{key} is also given on line {}; the last counts", earlier.line);
                self.notes.push(Remark::new(line, text));
            }
        }
        for source in map.shift_remove("<<").iter().flat_map(Node::one_or_many) {
            for (key, node) in source.map("what << merges")? {
                map.entry(key.clone()).or_insert_with(|| node.clone());
            }
        }
        Ok(map)
    }
}

/// An object's keys and values as they were written, repeats included.
struct Entries<'j>(Vec<(&'j RawValue, &'j RawValue)>);

impl<'j> Deserialize<'j> for Entries<'j> {
    fn deserialize<D: Deserializer<'j>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'j> Visitor<'j> for Entries<'j> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'j>>(mut self, mut access: A) -> Result<Self, A::Error> {
        while let Some(entry) = access.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
