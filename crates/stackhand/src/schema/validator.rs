//! Compiles a schema's rules for `jsonschema`, with Java's patterns in place of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jsonschema::{Draft, Keyword, PatternOptions, ValidationError};
use serde_json::{Map, Value};

use super::path::Path;
use super::pattern::{Budget, Exhausted, Pattern};
use crate::text::shorten;
use crate::{Code, Error, Result};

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
pub(super) const PATTERN: &str = "stackhandPattern";
/// For all the patterns of one validation together.
const MOST_STEPS: usize = 20_000_000;
const LONGEST_PATTERN_SHOWN: usize = 200;

pub(super) struct Validator {
    rules: Value,
    key_patterns: BTreeMap<String, Result<Pattern, String>>,
    meter: Arc<Mutex<Meter>>,
    /// The latest one, and the keys that it was compiled for.
    compiled: Option<(KeyLists, jsonschema::Validator)>,
}

/// For each pattern of a `patternProperties`, an expression that lists the keys which match it.
/// `jsonschema` has no hook for matching keys, so it is told the outcome.
type KeyLists = BTreeMap<String, String>;

impl Validator {
    pub(super) fn new(document: &Value, rules: &Value) -> Self {
        let pick = |from: &Value, key: &str| Some((key.to_owned(), from.get(key)?.clone()));
        let keywords = KEYWORDS.iter().filter_map(|key| pick(rules, key));
        let mut rules: Value = keywords.chain(pick(document, "definitions")).collect();
        let mut key_patterns = BTreeMap::new();
        each_rule(&mut rules, &mut |rule| {
            if rule.get("pattern").is_some_and(Value::is_string)
                && let Some(pattern) = rule.remove("pattern")
            {
                rule.insert(PATTERN.to_owned(), pattern);
            }
            let keyed = rule.get("patternProperties").and_then(Value::as_object);
            for text in Vec::from_iter(keyed.into_iter().flat_map(Map::keys).cloned()) {
                if key_patterns
                    .entry(text.clone())
                    .or_insert_with(|| Pattern::parse(&text))
                    .is_err()
                {
                    // Refused when it is compiled, which a definition that nothing uses never is.
                    rule.insert(PATTERN.to_owned(), text.into());
                }
            }
        });
        Self { rules, key_patterns, meter: Arc::new(Mutex::new(Meter::new())), compiled: None }
    }

    /// Asks `question` of a validator that is fit for `properties`, with a fresh budget.
    pub(super) fn ask<'v, T>(
        &'v mut self,
        properties: &Value,
        question: impl FnOnce(&'v jsonschema::Validator) -> T,
    ) -> Result<T> {
        *lock(&self.meter) = Meter::new();
        let lists = self.key_lists(properties);
        let validator = match self.compiled.take() {
            Some((known, validator)) if known == lists => validator,
            _ => self.compile(&lists)?,
        };
        let answer = question(&self.compiled.insert((lists, validator)).1);
        // Whatever the answer: under `not`, a match that was given up would count as a pass.
        let Some((pattern, text)) = lock(&self.meter).unfinished.take() else { return Ok(answer) };
        let path = place_of(&text, properties).unwrap_or_default();
        let problem = format!(
            "matching {} reached the limit of {MOST_STEPS} steps. Shorten the value, or simplify \
             the schema's pattern.",
            shorten(&pattern, LONGEST_PATTERN_SHOWN)
        );
        Err(Error::new(Code::InvalidRequest, problem).at(path))
    }

    fn key_lists(&self, properties: &Value) -> KeyLists {
        let (mut keys, mut meter) = (BTreeSet::new(), lock(&self.meter));
        if !self.key_patterns.is_empty() {
            gather_keys(properties, &mut keys);
        }
        let list = |(index, (text, pattern)): (usize, (&String, &Result<Pattern, String>))| {
            let matching =
                keys.iter().filter(|key| pattern.as_ref().is_ok_and(|p| meter.is_match(p, key)));
            let options: String = matching.map(|key| format!("|^{}$", escaped(key))).collect();
            // The first option matches nothing, and keeps equal lists apart.
            (text.clone(), format!("{index}^{options}"))
        };
        self.key_patterns.iter().enumerate().map(list).collect()
    }

    fn compile(&self, lists: &KeyLists) -> Result<jsonschema::Validator> {
        let mut rules = self.rules.clone();
        each_rule(&mut rules, &mut |rule| {
            if let Some(Value::Object(keyed)) = rule.get_mut("patternProperties") {
                let listed = |(text, rule)| (lists.get(&text).cloned().unwrap_or(text), rule);
                *keyed = std::mem::take(keyed).into_iter().map(listed).collect();
            }
        });
        let meter = self.meter.clone();
        jsonschema::options()
            .with_draft(Draft::Draft7)
            .should_validate_formats(false)
            // The lists are literal, so they grow only as the request does.
            .with_pattern_options(PatternOptions::regex().size_limit(usize::MAX))
            .with_keyword(PATTERN, move |_, text, _| {
                let pattern = Pattern::parse(text.as_str().unwrap_or_default());
                let pattern = pattern.map_err(ValidationError::schema)?;
                Ok(Box::new(PatternRule { pattern, meter: meter.clone() }))
            })
            .build(&rules)
            .map_err(|error| {
                let place = error.instance_path().as_str().replace(PATTERN, "pattern");
                super::broken(if place.is_empty() {
                    error.to_string()
                } else {
                    format!("{place}: {error}")
                })
            })
    }
}

struct Meter {
    budget: Budget,
    /// The pattern and the text at which the budget ran out.
    unfinished: Option<(String, String)>,
}

impl Meter {
    fn new() -> Self {
        Self { budget: Budget(MOST_STEPS), unfinished: None }
    }

    fn is_match(&mut self, pattern: &Pattern, text: &str) -> bool {
        self.unfinished.is_none()
            && pattern.is_match(text, &mut self.budget).unwrap_or_else(|Exhausted| {
                self.unfinished = Some((pattern.text().to_owned(), text.to_owned()));
                false
            })
    }
}

struct PatternRule {
    pattern: Pattern,
    meter: Arc<Mutex<Meter>>,
}

impl<'i> Keyword<'i> for PatternRule {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        match self.is_valid(value) {
            true => Ok(()),
            false => Err(ValidationError::custom(format!("a match for {}", self.pattern.text()))),
        }
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        value.as_str().is_none_or(|text| lock(&self.meter).is_match(&self.pattern, text))
    }
}

/// Each use starts afresh, so what a panic left behind does no harm.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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

fn gather_keys<'a>(value: &'a Value, keys: &mut BTreeSet<&'a str>) {
    match value {
        Value::Object(object) => {
            keys.extend(object.keys().map(String::as_str));
            object.values().for_each(|inner| gather_keys(inner, keys));
        }
        Value::Array(items) => items.iter().for_each(|item| gather_keys(item, keys)),
        _ => {}
    }
}

fn escaped(key: &str) -> String {
    let spell = |c: char| match c.is_ascii() && !c.is_ascii_alphanumeric() {
        true => format!(r"\x{:02x}", u32::from(c)),
        false => c.to_string(),
    };
    key.chars().map(spell).collect()
}

/// Where `text` is a value, or the object of which it is a key.
fn place_of(text: &str, value: &Value) -> Option<Path> {
    let below = |key: String, inner| Some(Path([vec![key], place_of(text, inner)?.0].concat()));
    match value {
        Value::String(own) if own == text => Some(Path::default()),
        Value::Object(object) if object.contains_key(text) => Some(Path::default()),
        Value::Object(object) => object.iter().find_map(|(key, inner)| below(key.clone(), inner)),
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(i, item)| below(i.to_string(), item))
        }
        _ => None,
    }
}
