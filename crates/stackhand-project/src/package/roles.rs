//! The template of the roles that RegisterType takes.

use std::collections::BTreeSet;

use crate::error::{Error, Result};
use crate::schema::{Kind, Schema};

const TEMPLATE: &str = include_str!("../../templates/roles.yaml");

/// The actions that are allowed only where the deployer says: each with its parameter, and its three
/// sections of the template. What a handler reads can reach a stack's events, and whoever deploys a
/// stack could act as any role that it may pass.
const SCOPED: [(&str, &str, &str); 2] = [
    ("logs:GetLogEvents", "ReadableLogGroups", include_str!("../../templates/log-reading.yaml")),
    ("iam:PassRole", "PassableRoles", include_str!("../../templates/role-passing.yaml")),
];

/// Adds to `notes` what the deployer has to know about the template.
pub(super) fn roles(schema: &Schema, notes: &mut Vec<String>) -> Result<String> {
    let mut actions = actions(schema)?;
    let mut sections = <[String; 3]>::default();
    for (action, parameter, fragment) in SCOPED {
        if actions.extract_if(.., |it| it.eq_ignore_ascii_case(action)).count() == 0 {
            continue;
        }
        notes.push(format!("The role has {action} only on the parameter {parameter}"));
        for (section, text) in sections.iter_mut().zip(fragment.split("\n\n")) {
            let heading = usize::from(!section.is_empty());
            section.extend(text.lines().skip(heading).flat_map(|line| [line, "\n"]));
        }
    }
    let mut template = template(schema, actions);
    if !sections[0].is_empty() {
        template = template.replacen("Resources:\n", &(sections.join("\n") + "\n"), 1);
    }
    Ok(template)
}

fn template(schema: &Schema, actions: BTreeSet<&str>) -> String {
    // A policy needs a statement, even for a handler that calls nothing.
    let (effect, actions) =
        if actions.is_empty() { ("Deny", ["*"].into()) } else { ("Allow", actions) };
    let list: String = actions.iter().map(|action| format!("\n{:18}- \"{action}\"", "")).collect();
    let services = match schema.kind {
        Kind::Resource => "resources.cloudformation.amazonaws.com",
        Kind::Hook => {
            "[hooks.cloudformation.amazonaws.com, resources.cloudformation.amazonaws.com]"
        }
    };
    TEMPLATE
        .replace("{{kind}}", schema.kind.name())
        .replace("{{services}}", services)
        .replace("{{type_name}}", &schema.type_name.to_string())
        .replace("{{hyphenated}}", &schema.type_name.hyphenated())
        .replace("{{slug}}", &schema.type_name.slug())
        .replace("{{session_seconds}}", &session_seconds(schema).to_string())
        .replace("{{effect}}", effect)
        .replace(" {{actions}}", &list)
}

fn handlers(schema: &Schema) -> impl Iterator<Item = (&String, &serde_json::Value)> {
    schema.json["handlers"].as_object().into_iter().flatten()
}

fn actions(schema: &Schema) -> Result<BTreeSet<&str>> {
    let mut lists: Vec<_> = handlers(schema)
        .map(|(name, handler)| (format!("handlers/{name}"), &handler["permissions"]))
        .collect();
    lists.extend(schema.json.pointer("/tagging/permissions").map(|list| ("tagging".into(), list)));
    let mut actions = BTreeSet::new();
    for (owner, list) in lists {
        let wrong = |problem| Error::new(format!("at #/{owner}/permissions: {problem}"));
        for action in list.as_array().ok_or_else(|| wrong("must be a list".to_owned()))? {
            match action.as_str() {
                // The registry's way of saying that a handler needs none.
                Some("") => {}
                Some(name) if is_action(name) => actions.extend([name]),
                _ => {
                    return Err(wrong(format!(
                        "{action} is not an action such as \"s3:GetObject\""
                    )));
                }
            }
        }
    }
    Ok(actions)
}

fn is_action(name: &str) -> bool {
    let plain = |part: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_*?".contains(c))
    };
    name == "*" || name.split_once(':').is_some_and(|(service, call)| plain(service) && plain(call))
}

/// As `cfn` has it: 70 s for each minute of the longest handler, within what IAM allows. CloudFormation
/// asks for a session that outlasts the handler, and cannot assume a role that allows less.
fn session_seconds(schema: &Schema) -> u64 {
    let minutes = handlers(schema).map(|(_, it)| it["timeoutInMinutes"].as_u64().unwrap_or(120));
    minutes.max().unwrap_or(0).saturating_mul(70).clamp(3600, 43_200)
}
