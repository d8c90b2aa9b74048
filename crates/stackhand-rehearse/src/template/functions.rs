//! The intrinsic functions. Whatever is made from a stand-in is a stand-in.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::resolver::{Resolver, is_macro};
use super::stand_in;
use crate::document::{Map, Node, Value};
use crate::error::{Checked, suggestion};

const FUNCTIONS: [&str; 15] = [
    "Fn::Base64",
    "Fn::Cidr",
    "Fn::FindInMap",
    "Fn::GetAtt",
    "Fn::GetAZs",
    "Fn::GetStackOutput",
    "Fn::If",
    "Fn::ImportValue",
    "Fn::Join",
    "Fn::Length",
    "Fn::Select",
    "Fn::Split",
    "Fn::Sub",
    "Fn::ToJsonString",
    "Ref",
];

pub(super) fn arguments<'n, const N: usize>(node: &'n Node, name: &str) -> Checked<&'n [Node; N]> {
    let items = node.list(&format!("the argument of {name}"))?;
    items
        .try_into()
        .map_err(|_| node.remark(format!("{name} takes a list of {N}, but has {}", items.len())))
}

fn text(text: String, unknown: bool) -> Value {
    if unknown { Value::Unknown(text) } else { stand_in::without_dynamic_references(&text) }
}

impl Resolver<'_> {
    pub(super) fn function(&mut self, name: &str, argument: &Node) -> Checked<Value> {
        let (line, env) = (argument.line, &self.template.env);
        let list = |items: Vec<String>| {
            items.into_iter().map(|item| Node::new(line, Value::Text(item))).collect()
        };
        match name {
            "Ref" => {
                let target = self.resolve(argument)?;
                self.reference(target.text("the argument of Ref")?, line)
            }
            "Fn::If" => {
                let [condition, yes, no] = arguments(argument, name)?;
                let truth = self
                    .named_condition(condition.text("the condition of Fn::If")?, condition.line)?;
                if truth.is_guess && self.shuns_guesses {
                    return Ok(Value::Unknown(stand_in::outside(name)));
                }
                let holds = self.rely_on(&truth);
                self.skip(if holds { no } else { yes })?;
                Ok(self.resolve(if holds { yes } else { no })?.value)
            }
            "Fn::GetAtt" => self.get_att(argument),
            "Fn::Sub" => self.substitute(argument),
            "Fn::Join" => self.join(argument),
            "Fn::Select" => self.select(argument),
            "Fn::FindInMap" => self.find_in_map(argument),
            "Fn::Split" => {
                let [delimiter, source] = arguments(argument, name)?;
                let (delimiter, source) =
                    (delimiter.text("the delimiter of Fn::Split")?, self.resolve(source)?);
                let pieces = source.text("what Fn::Split splits")?.split(delimiter);
                self.spend(pieces.clone().count() * size_of::<Node>(), line)?;
                let pieces: Vec<String> = pieces.map(str::to_owned).collect();
                Ok(if source.is_unknown() {
                    Value::Unknown(pieces.join(","))
                } else {
                    Value::List(list(pieces))
                })
            }
            "Fn::GetAZs" => {
                let region = self.resolve(argument)?;
                let region = Some(region.text("the region of Fn::GetAZs")?)
                    .filter(|region| !region.is_empty());
                Ok(Value::List(list(
                    ('a'..='f')
                        .map(|zone| format!("{}{zone}", region.unwrap_or(&env.region)))
                        .collect(),
                )))
            }
            "Fn::Base64" => {
                let plain = self.resolve(argument)?;
                Ok(text(
                    STANDARD.encode(plain.text("the argument of Fn::Base64")?),
                    plain.is_unknown(),
                ))
            }
            "Fn::ImportValue" => {
                // Whatever the export's name, only AWS knows its value.
                let export = self.aside(|resolver| resolver.resolve(argument)).0?;
                Ok(Value::Unknown(stand_in::outside(
                    export.text("the argument of Fn::ImportValue")?,
                )))
            }
            "Fn::Length" => match self.resolve(argument)? {
                items if items.is_unknown() => Ok(Value::Unknown("1".into())),
                items => {
                    Ok(Value::Text(items.list("the argument of Fn::Length")?.len().to_string()))
                }
            },
            "Fn::ToJsonString" => Ok(Value::Text(self.resolve(argument)?.to_json().to_string())),
            "Fn::Cidr" | "Fn::GetStackOutput" => Ok(Value::Unknown(stand_in::outside(
                &self.resolve(argument)?.to_json().to_string(),
            ))),
            _ if is_macro(name) => {
                self.has_unexpanded = true;
                self.notes.push(
                    argument.remark(format!("{name} is not simulated, so a placeholder stands in")),
                );
                Ok(Value::Unknown(stand_in::outside(name)))
            }
            _ => {
                // `!ref` reads as `Fn::ref`, though `Ref` has no prefix.
                let meant = if name.eq_ignore_ascii_case("Fn::Ref") { "Ref" } else { name };
                Err(argument
                    .remark(format!("unknown function {name}{}", suggestion(meant, FUNCTIONS))))
            }
        }
    }

    fn get_att(&mut self, argument: &Node) -> Checked<Value> {
        let parts = self.resolve(argument)?;
        let parts = parts.one_or_many().iter().map(|part| part.text("each part of Fn::GetAtt"));
        match parts.collect::<Checked<Vec<_>>>()?.join(".").split_once('.') {
            Some((name, attribute)) => self.attribute(name, attribute, argument.line),
            None => {
                Err(argument.remark("Fn::GetAtt takes a resource and an attribute, as in Web.Name"))
            }
        }
    }

    fn substitute(&mut self, argument: &Node) -> Checked<Value> {
        let (pattern, variables) = match argument.one_or_many() {
            [pattern] => (pattern, Map::new()),
            [pattern, variables] => {
                let variables = variables.map("the variables of Fn::Sub")?.iter();
                (
                    pattern,
                    variables
                        .map(|(name, node)| Ok((name.clone(), self.resolve(node)?)))
                        .collect::<Checked<_>>()?,
                )
            }
            _ => {
                return Err(argument
                    .remark("Fn::Sub takes a string, or a list of a string and its variables"));
            }
        };
        let (line, mut rest) = (pattern.line, pattern.text("the string of Fn::Sub")?);
        let (mut result, mut unknown) = (String::new(), false);
        while let Some((before, after)) = rest.split_once("${") {
            result.push_str(before);
            if let Some(literal) = after.strip_prefix('!') {
                result.push_str("${");
                rest = literal;
                continue;
            }
            let (name, after) = after
                .split_once('}')
                .ok_or_else(|| pattern.remark("Fn::Sub has a ${ with no }"))?;
            let value = match (variables.get(name.trim()), name.trim().split_once('.')) {
                (Some(variable), _) => variable.value.clone(),
                (None, Some((resource, attribute))) => self.attribute(resource, attribute, line)?,
                (None, None) => self.reference(name.trim(), line)?,
            };
            let value = Node::new(line, value);
            let piece = if value.value == Value::Null {
                ""
            } else {
                value.text(&format!("${{{name}}}"))?
            };
            self.spend(piece.len(), line)?;
            result.push_str(piece);
            unknown |= value.is_unknown();
            rest = after;
        }
        Ok(text(result + rest, unknown))
    }

    fn join(&mut self, argument: &Node) -> Checked<Value> {
        let [delimiter, items] = arguments(argument, "Fn::Join")?;
        let (delimiter, items) =
            (delimiter.text("the delimiter of Fn::Join")?, self.resolve(items)?);
        let pieces: Vec<&str> = match &items.value {
            Value::Unknown(pieces) => pieces.split(',').collect(),
            _ => {
                let items = items.list("what Fn::Join joins")?.iter();
                items.map(|item| item.text("each item of Fn::Join")).collect::<Checked<_>>()?
            }
        };
        self.spend(delimiter.len().saturating_mul(pieces.len()), argument.line)?;
        Ok(text(pieces.join(delimiter), items.one_or_many().iter().any(Node::is_unknown)))
    }

    fn select(&mut self, argument: &Node) -> Checked<Value> {
        let [index, items] = arguments(argument, "Fn::Select")?;
        let index = self.resolve(index)?;
        if index.is_unknown() && self.shuns_guesses {
            return Ok(Value::Unknown(stand_in::outside("Fn::Select")));
        }
        let position = if index.is_unknown() {
            Ok(0)
        } else {
            index.text("the index of Fn::Select")?.parse::<usize>()
        };
        let position = position
            .map_err(|_| index.remark("the index of Fn::Select must be a whole number from 0"))?;
        // Item by item, so that an AWS::NoValue keeps its place.
        let (items, is_assumed) = self.assuming(|it| match &items.value {
            Value::List(items) => {
                items.iter().map(|item| it.resolve(item)).collect::<Checked<_>>().map(Value::List)
            }
            _ => it.resolve(items).map(|items| items.value),
        });
        let items = items?;
        if let Value::Unknown(pieces) = &items {
            let piece = pieces.split(',').nth(position).map(str::to_owned);
            return Ok(Value::Unknown(
                piece.unwrap_or_else(|| stand_in::outside(&format!("{pieces}-{position}"))),
            ));
        }
        let items = Node::new(argument.line, items);
        let items = items.list("what Fn::Select selects from")?;
        if let Some(item) = items.get(position) {
            return Ok(item.value.clone());
        }
        let beyond = format!("Fn::Select asks for index {position} of a list of {}", items.len());
        let doubt = match (is_assumed, self.has_guessed) {
            (true, _) => "the account or the stack's name (--stack) is made up",
            (_, true) => "its condition is a guess",
            _ => return Err(index.remark(beyond)),
        };
        self.notes.push(index.remark(format!("{beyond}; {doubt}, so a placeholder stands in")));
        Ok(Value::Unknown(stand_in::outside(&format!("item-{position}"))))
    }

    fn find_in_map(&mut self, argument: &Node) -> Checked<Value> {
        let (path, default) = match argument.list("the argument of Fn::FindInMap")? {
            path @ [_, _, _] => (path, None),
            [path @ .., last] if path.len() == 3 && last.get("DefaultValue").is_some() => {
                (path, last.get("DefaultValue"))
            }
            _ => return Err(argument.remark("Fn::FindInMap takes a mapping's name and two keys")),
        };
        let env = &self.template.env;
        let mut within = "Mappings".to_owned();
        let mut found = self.template.root.get("Mappings");
        for key in path {
            let (key, is_assumed) = self.assuming(|it| it.resolve(key));
            let key = key?;
            let name = key.text("each key of Fn::FindInMap")?;
            if key.is_unknown() {
                return Ok(Value::Unknown(stand_in::outside(name)));
            }
            let entries = found.map(|node| node.map(&within)).transpose()?;
            found = entries.and_then(|entries| entries.get(name));
            match (found, default) {
                (Some(_), _) => within = format!("{within}/{name}"),
                (None, Some(default)) => return Ok(self.resolve(default)?.value),
                // The template is not at fault for the region, account or name that a rehearsal makes up.
                (None, None) if is_assumed || name == env.region && !env.is_region_given => {
                    if self.shuns_guesses {
                        return Ok(Value::Unknown(stand_in::outside(name)));
                    }
                    found = entries.and_then(|entries| entries.values().next());
                    self.notes.push(
                        key.remark(format!("{within} has no {name}, so its first entry stands in")),
                    );
                }
                (None, None) => {
                    let hint = suggestion(name, entries.into_iter().flat_map(Map::keys));
                    return Err(key.remark(format!("{within} has no key {name}{hint}")));
                }
            }
        }
        let found = found.ok_or_else(|| argument.remark(format!("{within} is empty")))?;
        Ok(self.resolve(found)?.value)
    }
}
