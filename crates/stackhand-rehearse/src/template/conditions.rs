//! Conditions, each worked out once.

use super::functions::arguments;
use super::resolver::{Resolver, Truth};
use crate::document::{Node, Value};
use crate::error::{Checked, Remark};

impl Resolver<'_> {
    /// Whether a resource's or an output's `Condition` holds.
    pub(super) fn applies(&mut self, node: &Node) -> Checked<Truth> {
        match node.get("Condition") {
            Some(name) => self.named_condition(name.text("Condition")?, name.line),
            None => Ok(Truth::certain(true)),
        }
    }

    pub(super) fn named_condition(&mut self, name: &str, line: usize) -> Checked<Truth> {
        if let Some(truth) = self.conditions.get(name) {
            return Ok(truth.clone());
        }
        let template = self.template;
        let Some(node) = template.entry("Conditions", name) else {
            if template.may_hide_resources {
                let text = format!(
                    "condition {name} is not declared; the Transform is taken to add it, as false"
                );
                self.notes.push(Remark::new(line, text));
                return Ok(Truth {
                    holds: false,
                    is_guess: true,
                    wanted: [name.to_owned()].into(),
                });
            }
            return Err(self.undefined(
                line,
                ("condition", name),
                template.section("Conditions").map(|(name, _)| name),
            ));
        };
        if let Some(start) = self.open_conditions.iter().position(|open| open == name) {
            let path = self.open_conditions[start..].join(" -> ");
            return Err(Remark::new(line, format!("circular conditions: {path} -> {name}")));
        }
        self.open_conditions.push(name.to_owned());
        let truth = self.condition(node)?;
        self.open_conditions.pop();
        self.conditions.insert(name.to_owned(), truth.clone());
        Ok(truth)
    }

    fn condition(&mut self, node: &Node) -> Checked<Truth> {
        let only_entry = node.map("").ok().filter(|map| map.len() == 1).and_then(|map| map.first());
        self.deeper(node.line, |resolver| {
            match only_entry.map(|(name, argument)| (name.as_str(), argument)) {
                Some(("Condition", name)) => {
                    resolver.named_condition(name.text("Condition")?, name.line)
                }
                Some(("Fn::Equals", argument)) => {
                    let [left, right] = arguments(argument, "Fn::Equals")?;
                    let ((sides, wanted), is_assumed) =
                        resolver.assuming(|it| it.aside(|it| (it.reveal(left), it.reveal(right))));
                    let (left, right) = (sides.0?, sides.1?);
                    let is_guess =
                        left != right && (left.is_unknown() || right.is_unknown() || is_assumed);
                    if is_guess && wanted.is_empty() {
                        resolver.notes.push(node.remark(
                            "only AWS knows a value compared here; the two are taken to differ",
                        ));
                    }
                    let is_guess = is_guess || !wanted.is_empty();
                    Ok(Truth { holds: left == right, is_guess, wanted })
                }
                Some(("Fn::Not", argument)) => {
                    let [inner] = arguments(argument, "Fn::Not")?;
                    let inner = resolver.condition(inner)?;
                    Ok(Truth { holds: !inner.holds, ..inner })
                }
                Some((name @ ("Fn::And" | "Fn::Or"), argument)) => {
                    let parts = argument.list(name)?.iter().map(|part| resolver.condition(part));
                    Ok(combine(parts.collect::<Checked<_>>()?, name == "Fn::Or"))
                }
                _ => match resolver.reveal(node)?.value {
                    Value::Text(text) if text == "true" || text == "false" => {
                        Ok(Truth::certain(text == "true"))
                    }
                    Value::Unknown(_) => {
                        let wanted = resolver.aside(|it| it.resolve(node)).1;
                        Ok(Truth { holds: false, is_guess: true, wanted })
                    }
                    _ => Err(node.remark(
                        "a condition must be Fn::Equals, Fn::And, Fn::Or, Fn::Not or Condition",
                    )),
                },
            }
        })
    }
}

/// One part that is `decisive` settles the whole: true for `Fn::Or`, false for `Fn::And`.
fn combine(parts: Vec<Truth>, decisive: bool) -> Truth {
    if parts.iter().any(|part| part.holds == decisive && !part.is_guess) {
        return Truth::certain(decisive);
    }
    Truth {
        holds: parts.iter().any(|part| part.holds == decisive) == decisive,
        is_guess: parts.iter().any(|part| part.is_guess),
        wanted: parts.into_iter().flat_map(|part| part.wanted).collect(),
    }
}
