//! Walks a value, replacing functions by their results, and looks up the names that they use.

use std::collections::{BTreeMap, BTreeSet};

use super::stand_in;
use super::{Made, Template};
use crate::document::{Map, Node, Value};
use crate::environment::ACCOUNT;
use crate::error::{Checked, Remark, suggestion};

/// Functions can multiply their input, and conditions can chain beyond any nesting limit.
const MAX_PRODUCED: usize = 128 << 20;
/// Counts each step as output too, which bounds work that produces nothing.
const STEP_COST: usize = 512;
const MAX_DEPTH: usize = 160;
/// Properties for which any name will do, so that no value is asked for their sake.
const MERE_NAMES: [&str; 4] = ["Cluster", "ClusterName", "CapacityProvider", "CapacityProviders"];
const PSEUDO_PARAMETERS: [&str; 8] = [
    "AWS::AccountId",
    "AWS::NotificationARNs",
    "AWS::NoValue",
    "AWS::Partition",
    "AWS::Region",
    "AWS::StackId",
    "AWS::StackName",
    "AWS::URLSuffix",
];

/// Whether only CloudFormation can expand this function. It may stand among other keys.
pub(super) fn is_macro(name: &str) -> bool {
    name == "Fn::Transform" || name.starts_with("Fn::ForEach::")
}

/// What a condition comes to.
#[derive(Clone, Debug)]
pub(super) struct Truth {
    pub(super) holds: bool,
    /// Whether a stand-in decided it.
    pub(super) is_guess: bool,
    /// The parameters without a value, and the conditions that a macro adds, that would decide it.
    pub(super) wanted: BTreeSet<String>,
}

impl Truth {
    pub(super) fn certain(holds: bool) -> Self {
        Self { holds, is_guess: false, wanted: BTreeSet::new() }
    }
}

pub(super) struct Resolver<'a> {
    pub(super) template: &'a Template,
    made: &'a BTreeMap<String, Made>,
    pub(super) conditions: BTreeMap<String, Truth>,
    /// The conditions being worked out, outermost first.
    pub(super) open_conditions: Vec<String>,
    /// The resources referred to so far.
    pub(super) needs: BTreeSet<String>,
    /// The parameters without a value that have had a say so far.
    pub(super) wanted: BTreeSet<String>,
    /// Whether a stand-in takes the place of whatever would be guessed.
    pub(super) shuns_guesses: bool,
    pub(super) has_guessed: bool,
    /// Whether it has read the account or the stack's name, where the rehearsal has made that up.
    has_assumed: bool,
    /// Whether it has met a function that only CloudFormation can expand.
    pub(super) has_unexpanded: bool,
    pub(super) attribute_uses: Vec<(usize, String, String)>,
    pub(super) notes: Vec<Remark>,
    /// In the branch of an `Fn::If` that is not taken, names must exist but nothing else matters.
    dormant: bool,
    /// Whether `NoEcho` parameters give their values, and not their disguises.
    shows_secrets: bool,
    undefined: Option<Remark>,
    produced: usize,
    depth: usize,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(template: &'a Template, made: &'a BTreeMap<String, Made>) -> Self {
        Self {
            template,
            made,
            conditions: template.conditions.clone(),
            open_conditions: Vec::new(),
            needs: BTreeSet::new(),
            wanted: BTreeSet::new(),
            shuns_guesses: false,
            has_guessed: false,
            has_assumed: false,
            has_unexpanded: false,
            attribute_uses: Vec::new(),
            notes: Vec::new(),
            dormant: false,
            shows_secrets: false,
            undefined: None,
            produced: 0,
            depth: 0,
        }
    }

    pub(super) fn resolve(&mut self, node: &Node) -> Checked<Node> {
        let value = self.deeper(node.line, |resolver| resolver.value(node))?;
        Ok(Node::new(node.line, value))
    }

    /// Resolves with the `NoEcho` values themselves. Notes and errors may quote what they meet, so they
    /// come from a first pass with the disguises.
    pub(super) fn reveal(&mut self, node: &Node) -> Checked<Node> {
        let disguised = self.resolve(node)?;
        if self.shows_secrets || self.template.parameters.values().all(|it| it.disguise.is_none()) {
            return Ok(disguised);
        }
        let (notes, uses) = (self.notes.len(), self.attribute_uses.len());
        self.shows_secrets = true;
        let real = self.resolve(node);
        self.shows_secrets = false;
        self.notes.truncate(notes);
        self.attribute_uses.truncate(uses);
        let text = "this fails with the value of a NoEcho parameter, which may be a key that a mapping lacks";
        real.map_err(|error| Remark::new(error.line, text))
    }

    fn value(&mut self, node: &Node) -> Checked<Value> {
        match &node.value {
            Value::Null if !self.template.has_macros => Err(node.remark(
                "this value is empty, which CloudFormation refuses; give one or remove the key",
            )),
            Value::Text(text) => Ok(stand_in::without_dynamic_references(text)),
            Value::List(items) => {
                let mut items =
                    items.iter().map(|item| self.resolve(item)).collect::<Checked<Vec<_>>>()?;
                items.retain(|item| item.value != Value::Null);
                Ok(Value::List(items))
            }
            Value::Map(map) => {
                match map.iter().find(|(key, _)| *key == "Ref" || key.starts_with("Fn::")) {
                    Some((name, argument)) if map.len() == 1 || is_macro(name) => {
                        let result = Node::new(node.line, self.function(name, argument)?);
                        self.spend(result.size(), node.line)?;
                        Ok(result.value)
                    }
                    Some((name, argument)) if name != "Ref" => Err(argument.remark(format!(
                        "{name} must be the only key of its mapping; check the indentation"
                    ))),
                    _ => {
                        let entries = map.iter().map(|(key, item)| {
                            let item = match MERE_NAMES.contains(&key.as_str()) {
                                true => self.aside(|resolver| resolver.resolve(item)).0,
                                false => self.resolve(item),
                            };
                            Ok((key.clone(), item?))
                        });
                        let mut map = entries.collect::<Checked<Map>>()?;
                        map.retain(|_, item| item.value != Value::Null);
                        Ok(Value::Map(map))
                    }
                }
            }
            other => Ok(other.clone()),
        }
    }

    pub(super) fn deeper<T>(
        &mut self,
        line: usize,
        work: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<T> {
        if self.depth >= MAX_DEPTH {
            return Err(Remark::new(
                line,
                format!("functions and conditions nest more than {MAX_DEPTH} deep"),
            ));
        }
        self.spend(STEP_COST, line)?;
        self.depth += 1;
        // An unoptimised level takes over 10 KB, and a thread may have only 1 MB.
        let result = stacker::maybe_grow(256 << 10, 2 << 20, || work(self));
        self.depth -= 1;
        result
    }

    pub(super) fn spend(&mut self, bytes: usize, line: usize) -> Checked<()> {
        self.produced = self.produced.saturating_add(bytes);
        if self.produced > MAX_PRODUCED {
            return Err(Remark::new(
                line,
                "the functions expand to far more than a template may hold",
            ));
        }
        Ok(())
    }

    /// Does `work`, and hands back the parameters that it wants in place of recording them.
    pub(super) fn aside<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, BTreeSet<String>) {
        let outer = std::mem::take(&mut self.wanted);
        let result = work(self);
        (result, std::mem::replace(&mut self.wanted, outer))
    }

    /// Does `work`, and says whether that read a made-up account or stack name.
    pub(super) fn assuming<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let outer = std::mem::take(&mut self.has_assumed);
        let result = work(self);
        let inner = self.has_assumed;
        self.has_assumed |= outer;
        (result, inner)
    }

    pub(super) fn rely_on(&mut self, truth: &Truth) -> bool {
        self.wanted.extend(truth.wanted.iter().cloned());
        self.has_guessed |= truth.is_guess;
        truth.holds
    }

    /// Checks only the names in a value that will not be used.
    pub(super) fn skip(&mut self, node: &Node) -> Checked<()> {
        let was_dormant = std::mem::replace(&mut self.dormant, true);
        let _ = self.aside(|resolver| resolver.resolve(node));
        self.dormant = was_dormant;
        self.undefined.clone().map_or(Ok(()), Err)
    }

    pub(super) fn undefined<T: AsRef<str>>(
        &mut self,
        line: usize,
        (what, name): (&str, &str),
        known: impl IntoIterator<Item = T>,
    ) -> Remark {
        let remark =
            Remark::new(line, format!("no {what} is named {name}{}", suggestion(name, known)));
        self.undefined.insert(remark).clone()
    }

    pub(super) fn reference(&mut self, name: &str, line: usize) -> Checked<Value> {
        let (template, env) = (self.template, &self.template.env);
        let text = |text: &str| Ok(Value::Text(text.to_owned()));
        self.has_assumed |=
            name == "AWS::AccountId" || name == "AWS::StackName" && !env.is_stack_given;
        match name {
            "AWS::AccountId" => text(ACCOUNT),
            "AWS::NotificationARNs" => Ok(Value::Unknown(env.arn("sns", "notifications"))),
            "AWS::NoValue" => Ok(Value::Null),
            "AWS::Partition" => text(env.partition()),
            "AWS::Region" => text(&env.region),
            "AWS::StackId" => text(&stand_in::stack_id(env)),
            "AWS::StackName" => text(&env.stack),
            "AWS::URLSuffix" => text(env.url_suffix()),
            _ => {
                if let Some(parameter) = template.parameters.get(name) {
                    if parameter.is_missing {
                        self.wanted.insert(name.to_owned());
                    }
                    let disguise = parameter.disguise.as_ref().filter(|_| !self.shows_secrets);
                    // A parameter may hold a dynamic reference.
                    return self
                        .value(&Node::new(line, disguise.unwrap_or(&parameter.value).clone()));
                }
                if template.entry("Resources", name).is_none() && !template.has_macros {
                    let names = template
                        .parameters
                        .keys()
                        .chain(template.section("Resources").map(|(name, _)| name));
                    let names = names.map(String::as_str).chain(PSEUDO_PARAMETERS);
                    return Err(self.undefined(line, ("parameter or resource", name), names));
                }
                self.resource(name, line)?;
                let made = self.made.get(name).map(|made| made.id.clone());
                Ok(made.unwrap_or_else(|| Value::Unknown(stand_in::name(&env.stack, name))))
            }
        }
    }

    pub(super) fn attribute(&mut self, name: &str, attribute: &str, line: usize) -> Checked<Value> {
        let type_name = self.resource(name, line)?;
        self.attribute_uses.push((line, name.to_owned(), attribute.to_owned()));
        let made = self.made.get(name);
        if let Some(known) = made.and_then(|made| made.attributes.get(attribute)) {
            return Ok(Value::Text(known.clone()));
        }
        let id = match made.map(|made| &made.id) {
            Some(Value::Text(id) | Value::Unknown(id)) => id.clone(),
            _ => stand_in::name(&self.template.env.stack, name),
        };
        Ok(Value::Unknown(stand_in::attribute(&self.template.env, type_name, &id, attribute)))
    }

    /// Records a dependency on a resource, and gives its type.
    pub(super) fn resource(&mut self, name: &str, line: usize) -> Checked<&'a str> {
        let template = self.template;
        let Some(node) = template.entry("Resources", name) else {
            if template.has_macros {
                self.notes.push(Remark::new(
                    line,
                    format!("{name} is not declared; the Transform is taken to add it"),
                ));
                return Ok("");
            }
            return Err(self.undefined(
                line,
                ("resource", name),
                template.section("Resources").map(|(name, _)| name),
            ));
        };
        if let Some(condition) = self.open_conditions.last() {
            return Err(Remark::new(
                line,
                format!("condition {condition} cannot depend on the resource {name}"),
            ));
        }
        if !self.dormant {
            match self.applies(node)? {
                Truth { holds: true, .. } => self.needs.extend([name.to_owned()]),
                Truth { is_guess: true, .. } => {}
                Truth { .. } => {
                    let text = format!("{name} is used here, but its Condition is false");
                    return Err(Remark::new(line, text));
                }
            }
        }
        Ok(node.get("Type").and_then(|kind| kind.text("").ok()).unwrap_or_default())
    }
}
