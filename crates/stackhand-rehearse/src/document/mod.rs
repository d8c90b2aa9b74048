//! YAML or JSON text as one tree that remembers its lines.

mod scalar;
mod tree;

use indexmap::IndexMap;
use stackhand::host::Yaml;

pub(crate) use self::scalar::withhold_readings;
use crate::error::{Checked, Remark, suggestion};

pub(crate) const COMMA_ADVICE: &str = "put a value that holds a comma in quotes";

pub(crate) type Map = IndexMap<String, Node>;

/// A value and its line. The line of a mapping's value is that of its key.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) line: usize,
    pub(crate) value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    /// `null` in a document, and `AWS::NoValue` once resolved.
    Null,
    /// Any scalar: CloudFormation hands numbers and booleans on as text too.
    Text(String),
    /// A stand-in for what only AWS knows. If it stands for a list, commas separate the items.
    Unknown(String),
    List(Vec<Node>),
    Map(Map),
}

/// Moving a value to another line does not change it.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Node {
    pub(crate) fn new(line: usize, value: Value) -> Self {
        Self { line, value }
    }

    pub(crate) fn remark(&self, text: impl Into<String>) -> Remark {
        Remark::new(self.line, text)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        match &self.value {
            Value::Map(map) => map.get(key),
            _ => None,
        }
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        match &mut self.value {
            Value::Map(map) => map.get_mut(key),
            _ => None,
        }
    }

    /// The text of a scalar or of a stand-in; `what` names the value in the error.
    pub(crate) fn text(&self, what: &str) -> Checked<&str> {
        match &self.value {
            Value::Text(text) | Value::Unknown(text) => Ok(text),
            _ => Err(self.mismatch(what, "a single value")),
        }
    }

    pub(crate) fn list(&self, what: &str) -> Checked<&[Node]> {
        match &self.value {
            Value::List(items) => Ok(items),
            _ => Err(self.mismatch(what, "a list")),
        }
    }

    pub(crate) fn map(&self, what: &str) -> Checked<&Map> {
        match &self.value {
            Value::Map(map) => Ok(map),
            _ => Err(self.mismatch(what, "a mapping")),
        }
    }

    /// The items of a list, or a lone value as a list of one.
    pub(crate) fn one_or_many(&self) -> &[Node] {
        self.list("").unwrap_or(std::slice::from_ref(self))
    }

    pub(crate) fn is_unknown(&self) -> bool {
        matches!(self.value, Value::Unknown(_))
    }

    fn mismatch(&self, what: &str, wanted: &str) -> Remark {
        let found = match self.value {
            Value::Null => "empty",
            Value::Text(_) | Value::Unknown(_) => "a single value",
            Value::List(_) => "a list",
            Value::Map(_) => "a mapping",
        };
        self.remark(format!("{what} must be {wanted}, but is {found}"))
    }

    /// Roughly the bytes that a copy takes.
    pub(crate) fn size(&self) -> usize {
        size_of::<Self>()
            + match &self.value {
                Value::Null => 0,
                Value::Text(text) | Value::Unknown(text) => text.len(),
                Value::List(items) => items.iter().map(Node::size).sum(),
                Value::Map(map) => map.iter().map(|(key, item)| key.len() + item.size()).sum(),
            }
    }

    pub(crate) fn to_json(&self) -> serde_json::Value {
        match &self.value {
            Value::Null => serde_json::Value::Null,
            Value::Text(text) | Value::Unknown(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Node::to_json).collect(),
            Value::Map(map) => {
                map.iter().map(|(key, item)| (key.as_str(), item.to_json())).collect()
            }
        }
    }
}

/// Reads a document, adding to `notes` whatever its author may not expect.
pub(crate) fn parse(text: &str, notes: &mut Vec<Remark>) -> Checked<Node> {
    // As in CloudFormation, an opening brace means JSON and its stricter rules.
    let is_json = text.trim_start().starts_with(['{', '[']);
    let parsed = if is_json { tree::build(text, notes) } else { parse_yaml(text, notes) };
    parsed.map_err(|error| common_slip(text, &error).unwrap_or(error))
}

fn parse_yaml(text: &str, notes: &mut Vec<Remark>) -> Checked<Node> {
    let yaml = Yaml::read(text, |line, text, value| scalar::read(line, text, value, notes));
    // A document that needs a repair is read twice.
    notes.sort();
    notes.dedup();
    let yaml = yaml.map_err(|(line, text)| Remark::new(line, text))?;
    if yaml.json.is_empty() {
        return Err(Remark::new(1, "the template is empty"));
    }
    let note = "CloudFormation does not read YAML aliases; expand them before you deploy";
    notes.extend(yaml.first_alias.map(|line| Remark::new(line, note)));
    tree::build(&yaml.json, notes)
}

fn has_two_tags(line: &str) -> bool {
    let is_tag =
        |word: &&str| word.strip_prefix('!').is_some_and(|it| it.starts_with(char::is_uppercase));
    !line.starts_with('#')
        && Vec::from_iter(line.split_whitespace()).windows(2).any(|pair| pair.iter().all(is_tag))
}

/// What copying from a web page leaves behind, and other common slips. A parser trips on it a line later, and blames
/// something else.
fn common_slip(text: &str, error: &Remark) -> Option<Remark> {
    if !error.text.starts_with("not valid") {
        return None;
    }
    let lines = (1..=error.line).zip(text.lines());
    let mut nearby = lines.filter(|(number, _)| *number == 1 || number + 3 > error.line);
    nearby.find_map(|(number, line)| {
        let cause = match line.trim_start_matches([' ', '\t']) {
            line if line.starts_with("```") => "remove this Markdown fence",
            line if has_two_tags(line) => {
                "one short form cannot follow another; write the first in full, as in `Fn::ImportValue: !Sub ...`"
            }
            line if line.starts_with("//") => "JSON and YAML have no // comments",
            line if line.starts_with('\u{A0}') || line.contains(":\u{A0}") => {
                "this line has a no-break space where a plain space belongs"
            }
            _ => return None,
        };
        Some(Remark::new(number, cause))
    })
}

pub(crate) fn check_keys(map: &Map, known: &[&str], what: &str) -> Checked<()> {
    match map.iter().find(|(key, _)| !known.contains(&key.as_str())) {
        // It may be the rest of a secret.
        Some((key, node)) if node.value == Value::Null && suggestion(key, known).is_empty() => {
            Err(node.remark(format!("an unknown {what} has no value; {COMMA_ADVICE}")))
        }
        Some((key, node)) => {
            Err(node.remark(format!("unknown {what} {key}{}", suggestion(key, known))))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests;
