//! Validates with `jsonschema`, which gets Java's patterns in place of its own.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use jsonschema::error::ValidationErrorKind as Rule;
use jsonschema::{Draft, Keyword, PatternOptions, PatternSyntax, Registry, ValidationError};
use serde_json::{Map, Value, json};

use super::facets::Facets;
use super::pattern::{MOST_BACKTRACKS, Pattern};
use super::problems;
use crate::Result;

/// The keywords of a schema's top level that are JSON Schema rather than CloudFormation's own.
const KEYWORDS: [&str; 10] = [
    "properties",
    "required",
    "additionalProperties",
    "patternProperties",
    "pattern",
    "dependencies",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
];
/// What `pattern` is renamed to, so that `jsonschema` does not read it in its own dialect.
const PATTERN: &str = "stackhandPattern";
const ADDRESS: &str = "urn:stackhand:schema";
/// In larger properties, validation stops at the first error.
const MOST_VALUES_CHECKED_WHOLE: usize = 2000;

thread_local! {
    /// The patterns that could not judge a value in the validation under way. They pass every value.
    static UNDECIDED: RefCell<BTreeSet<String>> = RefCell::default();
}

pub(super) struct Validator {
    compiled: jsonschema::Validator,
    /// Each `pattern`, and each key of a `patternProperties`.
    patterns: BTreeSet<String>,
    /// Whether a `patternProperties` has lost a key, since its pattern is not enforced.
    is_loosened: bool,
}

impl Validator {
    /// Compiles `rules`, a part of `document`, or says why they are unusable.
    pub(super) fn new(document: &Value, rules: &Value) -> Result<Self, String> {
        let pick = |from: &Value, key: &str| Some((key.to_owned(), from.get(key)?.clone()));
        let keywords = KEYWORDS.iter().filter_map(|key| pick(rules, key));
        let mut rules: Value = keywords.chain(pick(document, "definitions")).collect();
        let (mut patterns, mut is_loosened) = (BTreeSet::new(), false);
        each_rule(&mut rules, &mut |rule| {
            if let Some(text) = rule.get("pattern").and_then(Value::as_str).map(str::to_owned) {
                rule.remove("pattern");
                rule.insert(PATTERN.to_owned(), text.as_str().into());
                patterns.insert(text);
            }
            if let Some(Value::Object(keyed)) = rule.get_mut("patternProperties").map(Value::take) {
                patterns.extend(keyed.keys().cloned());
                is_loosened |= !translate_keys(keyed, rule);
            }
        });
        check_form(rules.clone())?;
        // By reference, or `jsonschema` would check its form again, and refuse the translated keys.
        let registry = Registry::new().draft(Draft::Draft7).add(ADDRESS, rules);
        let registry =
            registry.map_err(|it| it.to_string())?.prepare().map_err(|it| it.to_string())?;
        let for_keys = PatternOptions::fancy_regex().syntax(PatternSyntax::Engine);
        let compiled = jsonschema::options()
            .with_draft(Draft::Draft7)
            .with_registry(&registry)
            .should_validate_formats(false)
            .with_pattern_options(for_keys.backtrack_limit(MOST_BACKTRACKS))
            .with_keyword(PATTERN, |_, text, _| {
                let pattern = Pattern::shared(text.as_str().unwrap_or_default());
                Ok(Box::new(PatternRule(pattern.map_err(ValidationError::schema)?)))
            })
            .build(&json!({"$ref": ADDRESS}))
            .map_err(with_place)?;
        Ok(Self { compiled, patterns, is_loosened })
    }

    /// The patterns that are not enforced. Finding them compiles them all.
    pub(super) fn unenforced(self) -> impl Iterator<Item = String> {
        let is_unenforced =
            |text: &String| Pattern::shared(text).is_ok_and(|it| it.regex().is_none());
        self.patterns.into_iter().filter(is_unenforced)
    }

    /// `known` is what the same rules declare, for suggestions.
    pub(super) fn check(&self, properties: &Value, known: Facets<'_>) -> Result<()> {
        UNDECIDED.take();
        let Err(first) = self.compiled.validate(properties) else { return Ok(()) };
        let is_sure = || !self.is_loosened && UNDECIDED.with_borrow(BTreeSet::is_empty);
        // A pattern that passes everything can fail a `not` or a `oneOf`, at any depth.
        let is_certain = |error: &ValidationError<'_>| match error.kind() {
            Rule::Not { .. }
            | Rule::OneOfMultipleValid { .. }
            | Rule::OneOfNotValid { .. }
            | Rule::AnyOf { .. }
            | Rule::PropertyNames { .. }
            | Rule::Contains => is_sure(),
            _ => true,
        };
        // `jsonschema` gathers every error before it yields one, and each takes kilobytes.
        if count_values(properties) > MOST_VALUES_CHECKED_WHOLE && is_certain(&first) {
            return Err(problems::describe(&[first], &known).append("There may be more."));
        }
        let errors: Vec<_> = self.compiled.iter_errors(properties).filter(is_certain).collect();
        if errors.is_empty() { Ok(()) } else { Err(problems::describe(&errors, &known)) }
    }
}

/// Refuses what is no JSON Schema, whatever the dialect of its `patternProperties`.
fn check_form(mut rules: Value) -> Result<(), String> {
    each_rule(&mut rules, &mut |rule| {
        if let Some(Value::Object(keyed)) = rule.get_mut("patternProperties") {
            let inner = std::mem::take(keyed).into_values().enumerate();
            *keyed = inner.map(|(index, rule)| (index.to_string(), rule)).collect();
        }
    });
    jsonschema::draft7::meta::validate(&rules).map_err(with_place)
}

fn with_place(error: ValidationError<'_>) -> String {
    match error.instance_path().as_str() {
        "" => error.to_string(),
        place => format!("{}: {error}", place.replace(PATTERN, "pattern")),
    }
}

/// Gives `rule` the `patternProperties` of `keyed`, in fancy-regex's syntax. Returns whether all are enforced.
fn translate_keys(keyed: Map<String, Value>, rule: &mut Map<String, Value>) -> bool {
    let (count, mut translated) = (keyed.len(), Map::new());
    for (text, inner) in keyed {
        match Pattern::shared(&text) {
            Ok(pattern) => {
                translated.extend(pattern.regex().map(|it| (it.as_str().to_owned(), inner)))
            }
            // Refused when it is compiled, which a definition that nothing uses never is.
            Err(_) => drop(rule.insert(PATTERN.to_owned(), text.into())),
        }
    }
    let is_whole = translated.len() == count;
    if !is_whole {
        // Any other key may be one that the missing pattern allows.
        rule.remove("additionalProperties");
    }
    rule.insert("patternProperties".to_owned(), translated.into());
    is_whole
}

struct PatternRule(Arc<Pattern>);

impl<'i> Keyword<'i> for PatternRule {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        match self.is_valid(value) {
            true => Ok(()),
            false => Err(ValidationError::custom(format!("a match for {}", self.0.text()))),
        }
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        let pattern = self.0.text();
        UNDECIDED.with_borrow_mut(|undecided| {
            let Some(text) = value.as_str().filter(|_| !undecided.contains(pattern)) else {
                return true;
            };
            self.0.is_match(text).unwrap_or_else(|| {
                tracing::warn!(pattern, "a value was not checked against this pattern");
                undecided.insert(pattern.to_owned());
                true
            })
        })
    }
}

/// Visits every subschema, and nothing that only looks like one, such as the value of a `const`.
fn each_rule(rule: &mut Value, visit: &mut dyn FnMut(&mut Map<String, Value>)) {
    match rule {
        Value::Array(rules) => rules.iter_mut().for_each(|rule| each_rule(rule, visit)),
        Value::Object(rule) => {
            visit(rule);
            for (keyword, inner) in rule {
                match (keyword.as_str(), inner) {
                    ("const" | "enum" | "default" | "examples", _) => {}
                    (
                        "properties" | "patternProperties" | "definitions" | "$defs"
                        | "dependencies",
                        Value::Object(named),
                    ) => named.values_mut().for_each(|rule| each_rule(rule, visit)),
                    (_, inner) => each_rule(inner, visit),
                }
            }
        }
        _ => {}
    }
}

fn count_values(value: &Value) -> usize {
    1 + match value {
        Value::Object(object) => object.values().map(count_values).sum(),
        Value::Array(items) => items.iter().map(count_values).sum(),
        _ => 0,
    }
}
