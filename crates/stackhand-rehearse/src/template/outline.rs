//! A template's sections.

use crate::document::{Node, Value, check_keys};
use crate::error::{Checked, Remark};

const SECTIONS: [&str; 11] = [
    "AWSTemplateFormatVersion",
    "Description",
    "Metadata",
    "Transform",
    "Parameters",
    "Rules",
    "Mappings",
    "Conditions",
    "Resources",
    "Outputs",
    "Hooks",
];
/// CloudFormation's own limit.
const MAX_RESOURCES: usize = 500;

/// Removes each `Fn::ForEach` that can make nothing of ECS's or ours, and gives a note for it.
pub(super) fn drop_loops(root: &mut Node) -> Vec<Remark> {
    let mut notes = Vec::new();
    let Value::Map(sections) = &mut root.value else { return notes };
    for (name, section) in sections {
        let ("Conditions" | "Resources" | "Outputs", Value::Map(entries)) =
            (name.as_str(), &mut section.value)
        else {
            continue;
        };
        entries.retain(|key, node| {
            let is_dropped = key.starts_with("Fn::ForEach::") && !has_ecs_type(node);
            notes.extend(is_dropped.then(|| node.remark(format!("{key} is not simulated"))));
            !is_dropped
        });
    }
    notes
}

/// Whether a type is ECS's or ours.
pub(super) fn is_ecs(type_name: &str) -> bool {
    type_name.to_lowercase().contains("::ecs")
}

fn has_ecs_type(node: &Node) -> bool {
    let is_ecs = |kind: &Node| kind.text("").is_ok_and(is_ecs);
    match &node.value {
        Value::List(items) => items.iter().any(has_ecs_type),
        Value::Map(map) => map.get("Type").is_some_and(is_ecs) || map.values().any(has_ecs_type),
        _ => false,
    }
}

pub(super) fn check(root: &Node, has_macros: bool) -> Checked<()> {
    let sections = root.map("a template")?;
    if !has_macros {
        check_keys(sections, &SECTIONS, "section")?;
    }
    if let Some(version) = root.get("AWSTemplateFormatVersion")
        && version.text("AWSTemplateFormatVersion")? != "2010-09-09"
    {
        return Err(version.remark("AWSTemplateFormatVersion must be 2010-09-09"));
    }
    for name in ["Parameters", "Mappings", "Conditions", "Resources", "Outputs"] {
        let Some(section) = root.get(name) else {
            continue;
        };
        if let Some((key, node)) =
            section.map(name)?.iter().find(|(key, _)| key.starts_with("Fn::"))
        {
            return Err(node.remark(format!(
                "{key} in {name} is not simulated; rehearse the expanded template"
            )));
        }
    }
    let resources = root
        .get("Resources")
        .ok_or_else(|| root.remark("the template has no Resources section"))?;
    if resources.map("Resources")?.len() > MAX_RESOURCES {
        return Err(
            resources.remark(format!("CloudFormation allows at most {MAX_RESOURCES} resources"))
        );
    }
    Ok(())
}
