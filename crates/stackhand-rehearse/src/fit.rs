//! Fits stand-ins to a resource's schema, so that a placeholder never causes a property error.

use serde_json::Value as Json;
use stackhand::host::resolve_reference;

use crate::document::{Node, Value};
use crate::environment::Environment;
use crate::error::Remark;
use crate::template::stand_in;

/// The properties as a handler receives them. Each stand-in that had to be replaced by a guess, or
/// left out, gets a note.
pub(crate) fn fit(
    properties: &Node,
    schema: &Json,
    env: &Environment,
    notes: &mut Vec<Remark>,
) -> Json {
    Fitter { schema, env, notes }.fit(properties, schema, "Properties", true).unwrap_or_default()
}

struct Fitter<'a> {
    schema: &'a Json,
    env: &'a Environment,
    notes: &'a mut Vec<Remark>,
}

impl<'a> Fitter<'a> {
    fn fit(&mut self, node: &Node, rules: &'a Json, name: &str, needed: bool) -> Option<Json> {
        let target = rules["$ref"].as_str().and_then(|it| resolve_reference(self.schema, it));
        let rules = target.map_or(rules, |(target, _)| target);
        match &node.value {
            Value::Null | Value::Text(_) => Some(node.to_json()),
            Value::List(items) => Some(
                items
                    .iter()
                    .filter_map(|item| self.fit(item, &rules["items"], name, true))
                    .collect(),
            ),
            Value::Map(map) => {
                let entries = map.iter().filter_map(|(key, item)| {
                    let required = rules["required"]
                        .as_array()
                        .is_some_and(|keys| keys.iter().any(|name| name == key));
                    Some((key.as_str(), self.fit(item, &rules["properties"][key], key, required)?))
                });
                Some(entries.collect())
            }
            Value::Unknown(text) if name == "ServiceToken" && !text.starts_with("arn:") => {
                Some(self.env.arn("lambda", &format!("function:{text}")).into())
            }
            Value::Unknown(text) if rules["type"] == "array" => {
                let item = |text: &str| Node::new(node.line, Value::Unknown(text.to_owned()));
                // Items that can only be guessed would all be the same.
                let count =
                    if is_free_text(&rules["items"]) { limit(rules, "maxItems") } else { 1 };
                let items = Value::List(text.split(',').take(count).map(item).collect());
                self.fit(&Node::new(node.line, items), rules, name, needed)
            }
            Value::Unknown(text) if is_free_text(rules) && !TEXT_WITH_RULES.contains(&name) => {
                Some(text.chars().take(limit(rules, "maxLength")).collect::<String>().into())
            }
            Value::Unknown(text) => {
                let guess = guess(text, rules, name, needed);
                let outcome = guess
                    .as_ref()
                    .map_or("it is left out".to_owned(), |guess| format!("{guess} stands in"));
                let why = match text.contains(stand_in::SECRET) {
                    true => format!("the value of {name} is NoEcho"),
                    false => format!("only AWS knows the value of {name}"),
                };
                self.notes.push(node.remark(format!("{why}, so {outcome}")));
                guess.map(Json::from)
            }
        }
    }
}

/// Properties whose form CloudFormation or ECS restricts although no schema does.
const TEXT_WITH_RULES: [&str; 2] = ["ServiceTimeout", "PlatformVersion"];

fn is_free_text(rules: &Json) -> bool {
    let is_text = rules["type"].as_str().is_none_or(|kind| kind == "string");
    is_text && ["enum", "pattern", "$ref"].iter().all(|rule| rules.get(rule).is_none())
}

fn limit(rules: &Json, name: &str) -> usize {
    rules[name].as_u64().map_or(usize::MAX, |limit| limit as usize)
}

/// An optional value is best left to its default: a guessed time-out could fail the stack.
fn guess(text: &str, rules: &Json, name: &str, needed: bool) -> Option<String> {
    let is_port = name.ends_with("Port");
    // ECS needs ports and weights, and a service may name the cluster, although the schema lets them go.
    if !needed && !is_port && name != "Weight" && name != "ClusterName" {
        return None;
    }
    match (&rules["enum"][0], rules["type"].as_str()?) {
        (Json::String(first), _) => Some(first.clone()),
        (Json::Number(first), _) => Some(first.to_string()),
        (_, "integer" | "number") if is_port => Some("80".into()),
        (_, "integer" | "number") => {
            Some(rules["minimum"].as_f64().unwrap_or(1.0).max(1.0).to_string())
        }
        (_, "boolean") => Some("false".into()),
        (_, "string") => Some(text.into()),
        _ => None,
    }
}

/// The line of the first property that a handler's error names, as `Path/To/0/Property: ...`.
pub(crate) fn line_blamed(properties: &Node, reason: &str) -> Option<usize> {
    let mut paths = reason.split_whitespace().filter_map(|word| word.strip_suffix(':'));
    paths.find_map(|path| {
        let mut node = properties;
        let descend = |step: &str| {
            node =
                node.get(step).or_else(|| node.list("").ok()?.get(step.parse::<usize>().ok()?))?;
            Some(node.line)
        };
        path.split('/').map_while(descend).last()
    })
}
