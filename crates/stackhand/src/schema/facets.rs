//! Finds every part of a schema that speaks of one value, through references and combinators.

use serde_json::Value;

use super::path::Path;
use super::pattern::Pattern;
use super::reference::resolve_reference;

/// The subschemas that may apply to one value.
#[derive(Clone)]
pub(super) struct Facets<'a> {
    document: &'a Value,
    roots: Vec<&'a Value>,
    parts: Vec<&'a Value>,
}

impl<'a> Facets<'a> {
    pub(super) fn new(document: &'a Value, roots: impl IntoIterator<Item = &'a Value>) -> Self {
        let roots = Vec::from_iter(roots);
        let parts = reachable(document, roots.clone(), &["allOf", "anyOf", "oneOf"]);
        Self { document, roots, parts }
    }

    pub(super) fn property(&self, key: &str) -> Self {
        let named: Vec<_> =
            self.parts.iter().filter_map(|part| part["properties"].get(key)).collect();
        if !named.is_empty() {
            return Self::new(self.document, named);
        }
        let patterned = self.parts.iter().filter_map(|part| part["patternProperties"].as_object());
        let patterned: Vec<_> = patterned.flatten().collect();
        // Compiling a pattern is slow, and one alone needs no choice: validation refuses other keys.
        let additional = self.parts.iter().filter_map(|part| part.get("additionalProperties"));
        let additional: Vec<_> = additional.filter(|rule| **rule != false).collect();
        let only_choice = patterned.len() == 1 && additional.is_empty();
        let matching =
            patterned.into_iter().filter(|(pattern, _)| only_choice || matches(pattern, key));
        let matching: Vec<_> = matching.map(|(_, rule)| rule).collect();
        Self::new(self.document, if matching.is_empty() { additional } else { matching })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub(super) fn item(&self) -> Self {
        Self::new(self.document, self.parts.iter().filter_map(|part| part.get("items")))
    }

    pub(super) fn at(self, path: &Path) -> Self {
        path.0.iter().fold(self, |facets, key| match facets.item() {
            item if !item.is_empty() && key.parse::<usize>().is_ok() => item,
            _ => facets.property(key),
        })
    }

    pub(super) fn property_names(&self) -> impl Iterator<Item = &'a str> {
        let objects = self.parts.iter().filter_map(|part| part["properties"].as_object());
        objects.flat_map(|object| object.keys().map(String::as_str))
    }

    /// The keys that the value needs, whichever of its forms it takes.
    pub(super) fn required(&self) -> impl Iterator<Item = &'a str> {
        let certain = reachable(self.document, self.roots.clone(), &["allOf"]);
        let lists = certain.into_iter().filter_map(|part| part["required"].as_array());
        lists.flatten().filter_map(Value::as_str)
    }

    pub(super) fn first_choice(&self) -> Option<&'a Value> {
        self.parts.iter().find_map(|part| part.get("const").or(part["enum"].get(0)))
    }

    /// Where the forms of a list disagree, its order counts.
    pub(super) fn is_unordered(&self) -> bool {
        let says = |ordered: bool| self.parts.iter().any(|part| part["insertionOrder"] == ordered);
        says(false) && !says(true)
    }

    /// Whether the JSON Schema type `name` is asked for, outright or by listing values of it.
    pub(super) fn allows(&self, name: &str) -> bool {
        self.parts.iter().any(|part| match &part["type"] {
            Value::String(only) => only == name,
            Value::Array(several) => several.iter().any(|one| one == name),
            _ => {
                let mut listed =
                    part["enum"].as_array().into_iter().flatten().chain(part.get("const"));
                listed.any(|value| type_of(value) == name)
            }
        })
    }
}

fn reachable<'a>(
    document: &'a Value,
    mut unvisited: Vec<&'a Value>,
    combinators: &[&str],
) -> Vec<&'a Value> {
    let mut parts: Vec<&Value> = Vec::new();
    while let Some(part) = unvisited.pop() {
        // Definitions may refer to each other in a circle.
        if parts.iter().any(|seen| std::ptr::eq(*seen, part)) {
            continue;
        }
        parts.push(part);
        let target = part["$ref"].as_str().and_then(|it| resolve_reference(document, it));
        unvisited.extend(target.map(|(target, _)| target));
        for combinator in combinators {
            unvisited.extend(part[combinator].as_array().into_iter().flatten());
        }
    }
    parts
}

fn matches(pattern: &str, key: &str) -> bool {
    Pattern::shared(pattern).is_ok_and(|pattern| pattern.is_match(key) == Some(true))
}

pub(super) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
