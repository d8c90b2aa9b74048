//! The changes of a stack operation, from its templates.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::change::{Action, ResourceChange};
use super::maybe_known::MaybeKnown;
use super::properties::{LONGEST_NAME, object, properties_of, refuse_macros, unexpanded};
use crate::fields::Fields;
use crate::text::shorten;
use crate::yaml::Yaml;
use crate::{Error, Result, schemaless};

/// It adds only functions, and a loop among the resources is refused by itself.
const HARMLESS_TRANSFORM: &str = "AWS::LanguageExtensions";

/// The new template's resources in its order, and then those that only the previous one has.
pub(super) fn stack_changes(
    action: Action,
    template: Option<&str>,
    previous: Option<&str>,
) -> Result<Vec<ResourceChange>> {
    let (new, old) = match action {
        Action::Create => (template, None),
        Action::Update if previous.is_none() => {
            return Err(Error::internal("it has no previous template."));
        }
        Action::Update => (template, previous),
        Action::Delete => (None, previous.or(template)),
    };
    let read = |text: Option<&str>, name| {
        text.map_or(Ok(Vec::new()), declarations).map_err(|error| error.context(name))
    };
    let old = read(old, "its previous template")?.into_iter();
    let mut old: BTreeMap<_, _> = old.map(|it| (it.key(), it)).collect();
    let mut changes = Vec::new();
    for new in read(new, "its template")? {
        match old.remove(&new.key()) {
            None => changes.push(new.change),
            Some(old) if new.is_same_as(&old) => {}
            Some(old) => changes.push(ResourceChange {
                action: Action::Update,
                previous: old.change.properties,
                ..new.change
            }),
        }
    }
    changes.extend(old.into_values().map(|Declaration { change, .. }| ResourceChange {
        action: Action::Delete,
        line: None,
        properties: None,
        previous: change.properties.clone(),
        ..change
    }));
    Ok(changes)
}

/// An entry of `Resources`.
struct Declaration {
    json: String,
    /// What creating it would be.
    change: ResourceChange,
}

impl Declaration {
    fn parse(logical_id: &str, json: &str, line: usize) -> Result<Self> {
        let resource = object(json)?;
        let type_name = resource.text("Type").ok_or_else(|| Error::internal("it has no Type."))?;
        if type_name.ends_with("::MODULE") {
            return Err(unexpanded("a module"));
        }
        refuse_macros(&resource)?;
        let policy = |key| {
            resource
                .has(key)
                .then(|| resource.get(key).map_or(MaybeKnown::Unknown, MaybeKnown::Known))
        };
        let change = ResourceChange {
            line: Some(line as u64),
            properties: Some(properties_of(&resource)?),
            deletion_policy: policy("DeletionPolicy"),
            update_replace_policy: policy("UpdateReplacePolicy"),
            ..ResourceChange::new(type_name, Some(logical_id.to_owned()), Action::Create)
        };
        Ok(Self { json: json.to_owned(), change })
    }

    /// Under another type, a name is another resource.
    fn key(&self) -> (Option<String>, String) {
        (self.change.logical_id.clone(), self.change.type_name.clone())
    }

    /// Equal text proves nothing where a parameter, a condition or another resource has a say.
    fn is_same_as(&self, old: &Self) -> bool {
        Fields::read_properties(&self.json).is_ok_and(|new| {
            new.get("Condition").is_none()
                && is_literal(&new)
                && (self.json == old.json || Fields::read_properties(&old.json) == Ok(new))
        })
    }
}

fn is_literal(value: &Value) -> bool {
    !schemaless::is_unknown(value)
        && value.as_array().into_iter().flatten().all(is_literal)
        && value.as_object().into_iter().flatten().all(|(_, inner)| is_literal(inner))
}

fn declarations(text: &str) -> Result<Vec<Declaration>> {
    let text = text.trim_start_matches('\u{feff}');
    let is_json = serde_json::from_str::<&RawValue>(text).is_ok();
    let json = if is_json { text } else { &yaml_to_json(text)? };
    let template = Fields::parse(json);
    refuse_macros(&template)?;
    let is_harmless = |transform: Value| match transform {
        Value::Array(names) => names.iter().all(|name| name == HARMLESS_TRANSFORM),
        name => name == HARMLESS_TRANSFORM,
    };
    if template.has("Transform") && !template.get("Transform").is_some_and(is_harmless) {
        return Err(unexpanded("a Transform"));
    }
    let resources =
        template.raw("Resources").ok_or_else(|| Error::internal("it has no Resources."));
    let resources = object(resources?).map_err(|error| error.context("Resources"))?;
    refuse_macros(&resources)?;

    // Each entry is a slice of `json`, so its address gives its line.
    let line_ends: Vec<_> = json.matches('\n').map(str::as_ptr).collect();
    let mut entries: Vec<_> = resources.entries().collect();
    entries.sort_by_key(|(_, entry)| entry.as_ptr());
    let parse = |(name, entry): (&str, &str)| {
        let line = 1 + line_ends.partition_point(|end| *end < entry.as_ptr());
        Declaration::parse(name, entry, line)
            .map_err(|error| error.context(shorten(name, LONGEST_NAME)))
    };
    entries.into_iter().map(parse).collect()
}

fn yaml_to_json(text: &str) -> Result<String> {
    let refuse = |line, why: &str| Error::internal(format!("line {line}: {why}."));
    let yaml = Yaml::read(text, |_, _, _| None).map_err(|(line, why)| refuse(line, &why))?;
    match yaml.first_merge {
        Some(line) => Err(refuse(line, "CloudFormation does not read YAML's merge key")),
        None => Ok(yaml.json),
    }
}
