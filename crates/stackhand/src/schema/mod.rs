//! A resource type schema, and what the protocols ask of it.

mod coerce;
mod compare;
mod facets;
mod filter;
mod lists;
mod path;
mod pattern;
mod problems;
mod reference;
mod validator;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use self::facets::Facets;
use self::path::Path;
pub use self::pattern::Pattern;
pub(crate) use self::problems::{NOT_KNOWN, deserialize};
pub use self::reference::resolve_reference;
use self::validator::Validator;
use crate::{Code, Error, Result, mins};

const DEFAULT_TIMEOUT_MINUTES: u64 = 120;
const LONGEST_TIMEOUT_MINUTES: u64 = 2160;

/// A parsed resource type schema.
pub struct Schema {
    document: Value,
    /// Compiled on first use, which a read never reaches.
    validator: OnceLock<Result<Validator>>,
    identifier: Vec<Path>,
    read_only: Vec<Path>,
    write_only: Vec<Path>,
    create_only: Vec<Path>,
    conditionally_create_only: Vec<Path>,
}

impl Schema {
    /// Parses a schema's JSON text.
    pub fn parse(text: &str) -> Result<Self> {
        let document: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| broken(format!("it is not JSON: {error}")))?;
        lists::refuse_misspelt_lists(&document).map_err(broken)?;
        let paths = |list: &str| lists::paths(&document, list).map_err(broken);
        let schema = Self {
            identifier: paths("primaryIdentifier")?,
            read_only: paths("readOnlyProperties")?,
            write_only: paths("writeOnlyProperties")?,
            create_only: paths("createOnlyProperties")?,
            conditionally_create_only: paths("conditionalCreateOnlyProperties")?,
            validator: OnceLock::new(),
            document,
        };
        if schema.identifier.is_empty() {
            return Err(broken("it has no primaryIdentifier".to_owned()));
        }
        Ok(schema)
    }

    /// Refuses what `parse` leaves for the first create to find, such as a pattern that is none.
    /// Returns warnings about what is allowed, but may surprise.
    pub fn check(&self) -> Result<Vec<String>> {
        let mut unenforced = BTreeSet::new();
        for rules in
            [Some(&self.document), self.document.get("typeConfiguration")].into_iter().flatten()
        {
            unenforced.extend(self.compile(rules)?.unenforced());
        }
        let unenforced = unenforced.iter().map(|pattern| {
            format!(
                "The pattern {pattern} is not enforced, since it uses syntax that stackhand lacks. \
                 Rewrite it, or check the value in your own code."
            )
        });
        let is_hidden = |path: &&Path| self.write_only.iter().any(|secret| secret.holds(path));
        let warn = |path: &Path| {
            format!(
                "{path} is both read-only and write-only. A Custom:: resource returns it as an \
                 attribute, which Resource::NO_ECHO can mask; a registry type cannot return it."
            )
        };
        Ok(self.read_only.iter().filter(is_hidden).map(warn).chain(unenforced).collect())
    }

    fn compile(&self, rules: &Value) -> Result<Validator> {
        Validator::new(&self.document, rules).map_err(broken)
    }

    fn facets(&self) -> Facets<'_> {
        Facets::new(&self.document, [&self.document])
    }

    /// The whole schema.
    pub fn document(&self) -> &Value {
        &self.document
    }

    /// Drops nulls, and converts each scalar to the type that the schema asks for.
    pub fn coerce(&self, properties: Value) -> Value {
        coerce::coerce(&self.facets(), without_nulls(properties))
    }

    /// Checks coerced properties.
    pub fn validate(&self, properties: &Value) -> Result<()> {
        let validator = self.validator.get_or_init(|| self.compile(&self.document));
        validator.as_ref().map_err(Error::clone)?.check(properties, self.facets())
    }

    pub(crate) fn type_configuration<T: DeserializeOwned>(&self, given: &Value) -> Result<T> {
        let given = if given.is_null() { json!({}) } else { without_nulls(given.clone()) };
        let open = json!({});
        let rules = self.document.get("typeConfiguration").unwrap_or(&open);
        let facets = Facets::new(&self.document, [rules]);
        let configuration = coerce::coerce(&facets, given);
        // A broken schema is not the configuration's fault.
        self.compile(rules)?
            .check(&configuration, facets)
            .and_then(|()| deserialize(&configuration))
            .map_err(|error| {
                let error =
                    error.with_code(Code::InvalidTypeConfiguration).context("Type configuration");
                error.append("Set it with `aws cloudformation set-type-configuration`.")
            })
    }

    /// The properties of a list request, with a placeholder for each required one that it lacks.
    pub(crate) fn list_filter(&self, given: Value) -> Value {
        let takes_filter = self.document.pointer("/handlers/list/handlerSchema").is_some();
        if !takes_filter || given.as_object().is_none_or(Map::is_empty) {
            return given;
        }
        // A model never needs these, whatever `required` says.
        let unstated = self.read_only.iter().filter(|path| path.values(&given).is_empty());
        let unstated: Vec<_> = unstated.filter(|path| path.0.len() == 1).cloned().collect();
        without(&unstated, filter::complete(&self.facets(), given))
    }

    /// The primary identifier, with its parts joined by `|`, if `model` has all of it.
    pub fn identifier_of(&self, model: &Value) -> Option<String> {
        let part = |path: &Path| match path.values(model).first()? {
            Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
            scalar @ (Value::Number(_) | Value::Bool(_)) => Some(scalar.to_string()),
            _ => None,
        };
        Some(self.identifier.iter().map(part).collect::<Option<Vec<_>>>()?.join("|"))
    }

    /// `model` with `id` written into its identifying properties.
    pub fn with_identifier(&self, mut model: Value, id: &str) -> Value {
        for (path, part) in self.identifier.iter().zip(id.splitn(self.identifier.len(), '|')) {
            path.set(&mut model, coerce::coerce(&self.facets().at(path), part.into()));
        }
        model
    }

    /// A bit for each part of the identifier that `properties` could state, and do not.
    pub(crate) fn unstated_identifier_parts(&self, properties: &Value) -> u64 {
        let unstated =
            |path: &Path| !self.read_only.contains(path) && path.values(properties).is_empty();
        self.identifier
            .iter()
            .zip(0..u64::BITS)
            .map(|(path, bit)| u64::from(unstated(path)) << bit)
            .sum()
    }

    pub(crate) fn without_identifier_parts(&self, mut properties: Value, parts: u64) -> Value {
        let chosen =
            self.identifier.iter().zip(0..u64::BITS).filter(|(_, bit)| parts >> bit & 1 == 1);
        chosen.for_each(|(path, _)| path.remove(&mut properties));
        properties
    }

    /// Refuses an identifier that CloudFormation would not accept or could not split.
    pub(crate) fn check_identifier(&self, id: &str) -> Result<()> {
        let parts = self.identifier.len();
        if id.splitn(parts, '|').filter(|part| !part.is_empty()).count() == parts
            && id.len() <= 1024
        {
            return Ok(());
        }
        Err(Error::internal(format!(
            "The handler gave an unusable identifier: it must be at most 1,024 bytes, in {parts} \
             non-empty part(s) joined by \"|\"."
        )))
    }

    /// `model` without its read-only properties.
    pub(crate) fn without_read_only(&self, model: Value) -> Value {
        without(&self.read_only, model)
    }

    /// `model` without its write-only properties.
    pub fn without_write_only(&self, model: Value) -> Value {
        without(&self.write_only, model)
    }

    /// Keeps the write-only values among `properties` out of this invocation's reasons.
    pub(crate) fn conceal_write_only(&self, properties: &Value) {
        let values = self.write_only.iter().flat_map(|path| path.values(properties));
        values.for_each(|value| crate::secret::conceal(value, true));
    }

    /// Refuses a template that sets a read-only property.
    pub(crate) fn refuse_read_only(&self, properties: &Value) -> Result<()> {
        match self.read_only.iter().find(|path| !path.values(properties).is_empty()) {
            Some(path) => {
                Err(Error::new(Code::InvalidRequest, "read-only, so a template cannot set it.")
                    .at(path))
            }
            None => Ok(()),
        }
    }

    /// The read-only properties by the names that `Fn::GetAtt` uses, without the write-only values
    /// inside them. One that is write-only itself is included, since it has no other way out.
    pub fn attributes(&self, model: &Value) -> Map<String, Value> {
        let attribute = |path: &Path| {
            let value = (*path.values(model).first()?).clone();
            let inside = self.write_only.iter().filter_map(|secret| secret.below(path));
            Some((path.to_string().replace('/', "."), without(&Vec::from_iter(inside), value)))
        };
        let paths = self.read_only.iter().filter(|path| !path.has_wildcard());
        flattened(&paths.filter_map(attribute).collect())
    }

    pub(crate) fn create_only_values(&self, properties: &Value) -> Value {
        self.values_at(&self.create_only, properties)
    }

    pub(crate) fn conditionally_create_only_values(&self, properties: &Value) -> Value {
        self.values_at(&self.conditionally_create_only, properties)
    }

    fn values_at(&self, paths: &[Path], properties: &Value) -> Value {
        let properties = &compare::comparable(&self.facets(), paths, properties);
        // By path, so that a schema which lists them in another order gives the same result.
        let stated = paths.iter().map(|path| (path.to_string(), path.values(properties)));
        json!(stated.filter(|(_, values)| !values.is_empty()).collect::<BTreeMap<_, _>>())
    }

    /// Whether going from `old` to `new` needs a new resource.
    pub fn needs_replacement(&self, old: &Value, new: &Value) -> bool {
        compare::first_change(&self.facets(), &self.create_only, old, new).is_some()
    }

    /// Whether going from `old` to `new` needs a new resource if the handler says so.
    pub fn may_need_replacement(&self, old: &Value, new: &Value) -> bool {
        compare::first_change(&self.facets(), &self.conditionally_create_only, old, new).is_some()
    }

    /// Refuses a create-only property that both sets give and that differs. One that only one set
    /// gives may be a default or a generated name.
    pub(crate) fn refuse_create_only_change(&self, old: &Value, new: &Value) -> Result<()> {
        let in_both = |path: &&Path| !path.values(old).is_empty() && !path.values(new).is_empty();
        let given: Vec<_> = self.create_only.iter().filter(in_both).cloned().collect();
        match compare::first_change(&self.facets(), &given, old, new) {
            Some(path) => {
                Err(Error::new(Code::NotUpdatable, "cannot change without a replacement.").at(path))
            }
            None => Ok(()),
        }
    }

    /// How long CloudFormation waits for the `create`, `update` or `delete` handler.
    pub fn handler_timeout(&self, handler: &str) -> Duration {
        let minutes = self.document["handlers"][handler]["timeoutInMinutes"].as_u64();
        mins(minutes.unwrap_or(DEFAULT_TIMEOUT_MINUTES).clamp(2, LONGEST_TIMEOUT_MINUTES))
    }
}

fn broken(why: String) -> Error {
    Error::internal(format!("The resource type's schema is unusable: {why}."))
}

fn without(paths: &[Path], mut model: Value) -> Value {
    paths.iter().for_each(|path| path.remove(&mut model));
    model
}

/// The values in `model`, by their keys joined with dots.
pub(crate) fn flattened(model: &Value) -> Map<String, Value> {
    let mut flat = Map::new();
    for (name, value) in model.as_object().into_iter().flatten() {
        match value {
            Value::Object(_) => flat.extend(
                flattened(value).into_iter().map(|(inner, it)| (format!("{name}.{inner}"), it)),
            ),
            _ => drop(flat.insert(name.clone(), value.clone())),
        }
    }
    flat
}

pub(crate) fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(object) => {
            let present = object.into_iter().filter(|(_, value)| !value.is_null());
            present.map(|(key, value)| (key, without_nulls(value))).collect()
        }
        Value::Array(items) => {
            items.into_iter().filter(|item| !item.is_null()).map(without_nulls).collect()
        }
        scalar => scalar,
    }
}

#[cfg(test)]
mod tests;
