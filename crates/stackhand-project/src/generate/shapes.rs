//! Decides which structs a schema needs, and the type of each field.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use stackhand::host::resolve_reference;

use super::names::Names;
use crate::error::{Error, Result};
use crate::schema::Schema;

/// How many references and containers may lie between two structs.
const MAX_DEPTH: usize = 64;
const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

#[derive(Clone, PartialEq)]
pub(super) enum Type {
    Plain(&'static str),
    List(Box<Type>),
    Map(Box<Type>),
    /// An index into the list of structs.
    Struct(usize),
}

const ANY: Type = Type::Plain("serde_json::Value");

pub(super) struct Field {
    pub(super) name: String,
    /// `None` for the field that takes every undeclared key.
    pub(super) key: Option<String>,
    pub(super) description: Option<String>,
    pub(super) choices: Vec<String>,
    pub(super) ty: Type,
    pub(super) required: bool,
    pub(super) boxed: bool,
}

pub(super) struct Struct {
    pub(super) name: String,
    pub(super) description: Option<String>,
    pub(super) fields: Vec<Field>,
}

/// The resource's struct, then every one that it or the type configuration uses.
pub(super) fn structs(schema: &Schema) -> Result<Vec<Struct>> {
    let root = Node { json: &schema.json, pointer: "#".into() };
    let mut walk = Walk { root: root.clone(), names: Names::default(), found: Vec::new() };
    walk.declare(&root, schema.type_name.resource());
    if let Some(configuration) = root.child("typeConfiguration") {
        walk.type_of(&configuration, "TypeConfiguration", &mut Vec::new())?;
    }
    let mut structs = Vec::new();
    while let Some((node, name)) = walk.found.get(structs.len()).cloned() {
        let fields = walk.fields(&node, &name)?;
        structs.push(Struct { name, description: node.description(), fields });
    }
    box_cycles(&mut structs)?;
    Ok(structs)
}

/// A part of the schema, and where it is.
#[derive(Clone)]
struct Node<'a> {
    json: &'a Value,
    pointer: String,
}

impl<'a> Node<'a> {
    fn child(&self, key: &str) -> Option<Self> {
        let escaped = key.replace('~', "~0").replace('/', "~1");
        Some(Self { json: self.json.get(key)?, pointer: format!("{}/{escaped}", self.pointer) })
    }

    fn entries(&self, key: &str) -> Result<Vec<(&'a str, Self)>> {
        let Some(node) = self.child(key) else {
            return Ok(Vec::new());
        };
        let object = node.json.as_object().ok_or_else(|| node.error("must be an object"))?;
        Ok(object.keys().filter_map(|key| Some((key.as_str(), node.child(key)?))).collect())
    }

    fn items(&self, key: &str) -> Result<Vec<Self>> {
        let Some(node) = self.child(key) else {
            return Ok(Vec::new());
        };
        let list = node.json.as_array().ok_or_else(|| node.error("must be a list"))?;
        let item = |(i, json)| Self { json, pointer: format!("{}/{i}", node.pointer) };
        Ok(list.iter().enumerate().map(item).collect())
    }

    fn description(&self) -> Option<String> {
        self.json["description"].as_str().map(String::from)
    }

    /// The JSON types that this node itself allows; empty if it does not say.
    fn types(&self) -> Result<BTreeSet<&'a str>> {
        let Some(stated) = self.child("type") else {
            return Ok(self.implied_types());
        };
        let names = stated.json.as_array().map_or(std::slice::from_ref(stated.json), Vec::as_slice);
        let known = |name: &'a Value| {
            let problem = || stated.error(&format!("{name} is not one of {}", TYPES.join(", ")));
            name.as_str().filter(|name| TYPES.contains(name)).ok_or_else(problem)
        };
        names.iter().map(known).collect()
    }

    fn implied_types(&self) -> BTreeSet<&'a str> {
        let has = |key| self.json.get(key).is_some();
        let values = self.json["enum"].as_array().into_iter().flatten();
        let values = values.chain(self.json.get("const")).map(|value| match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.is_i64() => "integer",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        });
        let object = (has("properties") || has("patternProperties")).then_some("object");
        values.chain(object).chain(has("items").then_some("array")).collect()
    }

    fn error(&self, problem: &str) -> Error {
        Error::new(format!("at {}: {problem}", self.pointer))
    }
}

/// One of the schemas that together describe a value.
struct Part<'a> {
    node: Node<'a>,
    /// False under `oneOf` and `anyOf`.
    always_applies: bool,
}

struct Walk<'a> {
    root: Node<'a>,
    names: Names,
    found: Vec<(Node<'a>, String)>,
}

impl<'a> Walk<'a> {
    fn declare(&mut self, node: &Node<'a>, name: &str) -> Type {
        let known = self.found.iter().position(|(found, _)| found.pointer == node.pointer);
        Type::Struct(known.unwrap_or_else(|| {
            self.found.push((node.clone(), self.names.for_struct(name)));
            self.found.len() - 1
        }))
    }

    /// Follows `$ref` to the schema that it ends at.
    fn resolve(&self, start: &Node<'a>) -> Result<Node<'a>> {
        let mut node = start.clone();
        for _ in 0..MAX_DEPTH {
            if !node.json.is_object() && !node.json.is_boolean() {
                return Err(node.error("must be a schema, such as {\"type\": \"string\"}"));
            }
            let Some(reference) = node.json.get("$ref") else {
                return Ok(node);
            };
            let local = reference.as_str().filter(|it| it.starts_with('#')).ok_or_else(|| {
                node.error(&format!("$ref {reference} is outside this file; copy it in"))
            })?;
            let (json, pointer) = resolve_reference(self.root.json, local)
                .ok_or_else(|| node.error(&format!("$ref {reference} is not defined")))?;
            node = Node { json, pointer: format!("#{pointer}") };
        }
        Err(start.error("its $ref never reaches a type"))
    }

    /// `node` and every branch of its `allOf`, `anyOf` and `oneOf`.
    fn parts(&self, node: &Node<'a>) -> Result<Vec<Part<'a>>> {
        let mut parts = vec![Part { node: node.clone(), always_applies: true }];
        let mut next = 0;
        while let Some(part) = parts.get(next) {
            let (parent, applies) = (part.node.clone(), part.always_applies);
            for keyword in ["allOf", "anyOf", "oneOf"] {
                for branch in parent.items(keyword)? {
                    let node = self.resolve(&branch)?;
                    if parts.iter().all(|part| part.node.pointer != node.pointer) {
                        parts.push(Part { node, always_applies: applies && keyword == "allOf" });
                    }
                }
            }
            next += 1;
        }
        Ok(parts)
    }

    /// `within` holds the containers on the way here, so that a list of itself ends.
    fn type_of(&mut self, node: &Node<'a>, name: &str, within: &mut Vec<String>) -> Result<Type> {
        let node = self.resolve(node)?;
        if within.contains(&node.pointer) {
            return Ok(ANY);
        }
        if within.len() >= MAX_DEPTH {
            return Err(node.error(&format!("lists and maps nest more than {MAX_DEPTH} deep")));
        }
        let defined = node.pointer.strip_prefix("#/definitions/").filter(|n| !n.contains('/'));
        let name = defined.unwrap_or(name);
        let parts = self.parts(&node)?;
        let mut types = BTreeSet::new();
        let (mut has_properties, mut items, mut values) = (false, Vec::new(), Vec::new());
        for Part { node, .. } in &parts {
            types.extend(node.types()?);
            has_properties |= !node.entries("properties")?.is_empty();
            items.extend(node.child("items"));
            values.extend(undeclared_values(node)?);
        }
        types.remove("null");
        within.push(node.pointer.clone());
        let ty = match Vec::from_iter(types).as_slice() {
            ["boolean"] => Type::Plain("bool"),
            ["integer"] => Type::Plain("i64"),
            ["number"] | ["integer", "number"] => Type::Plain("f64"),
            ["string"] if node.json["format"] == "password" => Type::Plain("stackhand::Secret"),
            ["string"] => Type::Plain("String"),
            ["array"] => Type::List(self.common(&items, &format!("{name}Item"), within)?.into()),
            ["object"] if has_properties => self.declare(&node, name),
            ["object"] => Type::Map(self.common(&values, &format!("{name}Value"), within)?.into()),
            _ => ANY,
        };
        within.pop();
        Ok(ty)
    }

    /// The type that all of `nodes` share, or any JSON if they share none.
    fn common(&mut self, nodes: &[Node<'a>], name: &str, within: &mut Vec<String>) -> Result<Type> {
        let mut types = Vec::new();
        for node in nodes {
            types.push(self.type_of(node, name, within)?);
        }
        types.dedup();
        Ok(<[Type; 1]>::try_from(types).map_or(ANY, |[only]| only))
    }

    fn fields(&mut self, node: &Node<'a>, owner: &str) -> Result<Vec<Field>> {
        let mut properties: BTreeMap<&str, Vec<Node<'a>>> = BTreeMap::new();
        let (mut required, mut open) = (BTreeSet::new(), false);
        for part in self.parts(node)? {
            for (key, property) in part.node.entries("properties")? {
                properties.entry(key).or_default().push(property);
            }
            if part.always_applies {
                required
                    .extend(part.node.items("required")?.iter().filter_map(|n| n.json.as_str()));
            }
            open |= !undeclared_values(&part.node)?.is_empty();
        }
        // A handler's input never has these, whatever `required` says.
        for pointer in node.items("readOnlyProperties")? {
            let key = pointer.json.as_str().and_then(|p| p.strip_prefix("/properties/"));
            required.remove(key.unwrap_or_default());
        }
        let (mut names, mut fields) = (Names::default(), Vec::new());
        for (key, nodes) in properties {
            let Some(first) = nodes.first() else { continue };
            let target = self.resolve(first)?;
            let choices = target.items("enum")?;
            fields.push(Field {
                name: names.for_field(key),
                key: Some(key.to_owned()),
                description: first.description().or_else(|| target.description()),
                choices: choices.iter().map(|choice| choice.json.to_string()).collect(),
                ty: self.common(&nodes, &format!("{owner} {key}"), &mut Vec::new())?,
                required: required.contains(key) && !target.types()?.contains("null"),
                boxed: false,
            });
        }
        if open {
            fields.push(Field {
                name: names.for_field("other"),
                key: None,
                description: Some("Every key that has no field of its own.".into()),
                choices: Vec::new(),
                ty: Type::Map(ANY.into()),
                required: true,
                boxed: false,
            });
        }
        Ok(fields)
    }
}

/// The schemas of the keys that `properties` does not list.
fn undeclared_values<'a>(node: &Node<'a>) -> Result<Vec<Node<'a>>> {
    let patterns = node.entries("patternProperties")?.into_iter().map(|(_, value)| value);
    let others = node.child("additionalProperties").filter(|n| n.json != &Value::Bool(false));
    Ok(patterns.chain(others).collect())
}

/// Boxes each optional field through which a struct holds itself.
fn box_cycles(structs: &mut [Struct]) -> Result<()> {
    for owner in 0..structs.len() {
        for index in 0..structs[owner].fields.len() {
            let field = &structs[owner].fields[index];
            let Type::Struct(held) = field.ty else {
                continue;
            };
            if field.required && holds(structs, held, owner, |field| field.required) {
                let (name, key) = (&structs[owner].name, field.key.as_deref().unwrap_or_default());
                return Err(Error::new(format!(
                    "{name} requires {key}, which requires another {name}: no value can end"
                )));
            }
            let boxed = !field.required && holds(structs, held, owner, |_| true);
            structs[owner].fields[index].boxed = boxed;
        }
    }
    Ok(())
}

fn holds(structs: &[Struct], outer: usize, inner: usize, through: fn(&Field) -> bool) -> bool {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![outer]);
    while let Some(next) = pending.pop() {
        if seen.insert(next) {
            let fields = structs[next].fields.iter().filter(|field| through(field));
            pending.extend(fields.filter_map(|field| match field.ty {
                Type::Struct(held) => Some(held),
                _ => None,
            }));
        }
    }
    seen.contains(&inner)
}
