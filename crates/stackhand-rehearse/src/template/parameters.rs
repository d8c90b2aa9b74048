//! Gives each parameter its value, and holds that value to its constraints.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use stackhand::host::Pattern;

use super::stand_in;
use crate::document::{Node, Value, check_keys, withhold_readings};
use crate::error::{Checked, Remark, suggestion};

const PLAIN_TYPES: [&str; 5] =
    ["String", "Number", "CommaDelimitedList", "List<Number>", "List<String>"];
const KEYS: [&str; 11] = [
    "Type",
    "Default",
    "Description",
    "NoEcho",
    "AllowedValues",
    "AllowedPattern",
    "ConstraintDescription",
    "MinLength",
    "MaxLength",
    "MinValue",
    "MaxValue",
];

/// CloudFormation's own limits.
const MAX_PARAMETERS: usize = 200;
const MAX_VALUE_BYTES: usize = 4096;
/// Each pattern may take its full allowance of steps, so few get the chance.
const MOST_UNDECIDED: usize = 3;

#[derive(Debug)]
pub(crate) struct Parameter {
    pub(super) value: Value,
    /// As it was given, or its default.
    pub(crate) text: Option<String>,
    /// Whether it has no value, although only the user could give one.
    pub(crate) is_missing: bool,
    /// For a `NoEcho` parameter, what is used wherever its value could come to show.
    pub(super) disguise: Option<Value>,
    pub(crate) line: usize,
}

impl Parameter {
    /// A new value needs a new disguise, or its update would change nothing.
    pub(crate) fn follow(&mut self, name: &str, before: Option<&Self>) {
        if self.disguise.is_some() && before.is_some_and(|before| before.text != self.text) {
            self.disguise = Some(disguise(&format!("new {name}")));
        }
    }
}

fn disguise(name: &str) -> Value {
    Value::Unknown(stand_in::outside(&format!("{}{name}", stand_in::SECRET)))
}

pub(super) fn bind(
    section: Option<&Node>,
    given: &BTreeMap<String, String>,
    notes: &mut Vec<Remark>,
) -> Checked<IndexMap<String, Parameter>> {
    let mut values = IndexMap::new();
    let mut undecided = Vec::new();
    for (name, node) in
        section.map(|section| section.map("Parameters")).transpose()?.into_iter().flatten()
    {
        if values.len() == MAX_PARAMETERS {
            let text = format!("CloudFormation allows at most {MAX_PARAMETERS} parameters");
            return Err(node.remark(text));
        }
        check_keys(node.map(name)?, &KEYS, "parameter attribute")?;
        let declared =
            node.get("Type").ok_or_else(|| node.remark(format!("parameter {name} has no Type")))?;
        let kind = declared.text("Type")?;
        let names_aws_thing = kind.trim_start_matches("List<").starts_with("AWS::");
        if !names_aws_thing && !PLAIN_TYPES.contains(&kind) {
            return Err(declared.remark(format!(
                "unknown parameter type {kind:?}{}",
                suggestion(kind, PLAIN_TYPES)
            )));
        }
        let default = node.get("Default").map(|default| default.text("Default")).transpose()?;
        let text = given.get(name).map(String::as_str).or(default);
        let is_stored = kind.starts_with("AWS::SSM::Parameter::Value<");
        let value = match text {
            // The value of such a parameter is only the name of the real one.
            Some(key) if is_stored => Value::Unknown(stand_in::parameter(key, kind)),
            Some(text) => checked(name, node, kind, text, &mut undecided)?,
            None => Value::Unknown(stand_in::parameter(name, kind)),
        };
        if text.is_none() && names_aws_thing && !is_stored {
            let text = format!("parameter {name} has no value, so a placeholder stands in");
            notes.push(node.remark(text));
        }
        let (is_missing, text) = (text.is_none() && !names_aws_thing, text.map(str::to_owned));
        let (disguise, line) = (is_secret(node).then(|| disguise(name)), node.line);
        if disguise.is_some() {
            let parts = node.map(name)?.values().flat_map(Node::one_or_many);
            let lines = line..=parts.map(|part| part.line).max().unwrap_or(line);
            withhold_readings(notes, |at, read| {
                lines.contains(&at) || [default, text.as_deref()].contains(&Some(read))
            });
        }
        values.insert(name.clone(), Parameter { value, text, is_missing, disguise, line });
    }
    notes.extend(undecided);
    Ok(values)
}

/// Makes `NoEcho` each parameter that is so in the `other` template, since both get the same value.
pub(crate) fn share_secrets(root: &mut Node, other: &Node) {
    let declared = other.get("Parameters").and_then(|it| it.map("").ok());
    for (name, _) in declared.into_iter().flatten().filter(|(_, node)| is_secret(node)) {
        let own = root.get_mut("Parameters").and_then(|it| it.get_mut(name));
        if let Some(Node { line, value: Value::Map(own) }) = own {
            own.insert("NoEcho".into(), Node::new(*line, Value::Text("true".into())));
        }
    }
}

fn is_secret(parameter: &Node) -> bool {
    let flag = parameter.get("NoEcho").and_then(|flag| flag.text("").ok());
    flag.is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
}

/// `undecided` gets a note for each pattern that could not be matched.
fn broken_pattern(
    name: &str,
    node: &Node,
    items: &[&str],
    undecided: &mut Vec<Remark>,
) -> Checked<Option<Remark>> {
    let Some(rule) = node.get("AllowedPattern") else { return Ok(None) };
    let pattern = rule.text("AllowedPattern")?;
    // Java's dialect, and all of each item must match.
    let whole = Pattern::parse(&format!(r"\A(?:{pattern})\z")).ok();
    let whole = whole.filter(|_| undecided.len() < MOST_UNDECIDED);
    let mut verdicts = items.iter().map(|item| whole.as_ref()?.is_match(item));
    match verdicts.find(|verdict| *verdict != Some(true)) {
        None => {}
        Some(Some(_)) => return Ok(Some(rule.remark(format!("match {pattern}")))),
        Some(None) => undecided.push(rule.remark(format!(
            "the AllowedPattern of {name} is too costly to match or cannot be read, so it is left \
             to CloudFormation"
        ))),
    }
    Ok(None)
}

fn checked(
    name: &str,
    node: &Node,
    kind: &str,
    text: &str,
    undecided: &mut Vec<Remark>,
) -> Checked<Value> {
    if text.len() > MAX_VALUE_BYTES {
        let rule = format!("parameter {name} must be at most {MAX_VALUE_BYTES} bytes long");
        return Err(node.remark(rule));
    }
    let is_list = kind.contains("List");
    let items: Vec<&str> =
        if is_list { text.split(',').map(str::trim).collect() } else { vec![text] };
    let refuse = |broken: Option<Remark>, value: &str| {
        let Some(Remark { line, text: rule }) = broken else { return Ok(()) };
        let found = if is_secret(node) { String::new() } else { format!(", but is {value:?}") };
        Err(Remark::new(line, format!("parameter {name} must {rule}{found}")))
    };
    let mut distinct = items.clone();
    distinct.sort_unstable();
    distinct.dedup();
    for item in &distinct {
        refuse(broken_rule(node, kind, item)?, item)?;
    }
    refuse(broken_pattern(name, node, &distinct, undecided)?, text)?;
    let item = |text: &str| Node::new(node.line, Value::Text(text.to_owned()));
    Ok(if is_list { Value::List(items.into_iter().map(item).collect()) } else { item(text).value })
}

fn broken_rule(node: &Node, kind: &str, item: &str) -> Checked<Option<Remark>> {
    let number = item.parse::<f64>().ok().filter(|number| number.is_finite());
    if kind.contains("Number") && number.is_none() {
        return Ok(Some(node.remark("be a number")));
    }
    if let Some(rule) = node.get("AllowedValues") {
        let allowed =
            rule.list("AllowedValues")?.iter().map(|value| value.text("an allowed value"));
        let allowed = allowed.collect::<Checked<Vec<&str>>>()?;
        if !allowed.contains(&item) {
            let shown = if is_secret(node) { "its AllowedValues" } else { &allowed.join(", ") };
            return Ok(Some(rule.remark(format!("be one of {shown}"))));
        }
    }
    let length = Some(item.chars().count() as f64);
    for (key, measured, bound, unit) in [
        ("MinValue", number, "least", ""),
        ("MaxValue", number, "most", ""),
        ("MinLength", length, "least", " characters long"),
        ("MaxLength", length, "most", " characters long"),
    ] {
        let (Some(rule), Some(measured)) = (node.get(key), measured) else {
            continue;
        };
        let limit: f64 =
            rule.text(key)?.parse().map_err(|_| rule.remark(format!("{key} must be a number")))?;
        if if bound == "least" { measured < limit } else { measured > limit } {
            return Ok(Some(rule.remark(format!("be at {bound} {limit}{unit}"))));
        }
    }
    Ok(None)
}
