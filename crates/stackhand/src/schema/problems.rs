//! Puts what is wrong with properties into words: which one, and what was expected. Any value may be a
//! secret, so none is quoted but a short word in a number's or a boolean's place.

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Rule};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_path_to_error::Segment;

use super::facets::{Facets, type_of};
use super::path::Path;
use crate::text::shorten;
use crate::{Code, Error, Result};

const PROBLEMS_SHOWN: usize = 5;
const LONGEST_QUOTE: usize = 80;
/// Shorter than any password that IAM accepts.
const LONGEST_WORD: usize = 5;
const LEAST_SIMILARITY: f64 = 0.6;

/// Why a hook's plain field takes no value that is still to be settled.
pub(crate) const NOT_KNOWN: &str = "the value is a function, a dynamic reference or not known yet. \
                                    Read it as `MaybeKnown`, outside serde's `flatten` and `untagged`";

/// `known` is what the schema declares.
pub(super) fn describe(errors: &[ValidationError<'_>], known: &Facets<'_>) -> Error {
    let mut problems = Vec::new();
    for error in errors {
        let path = Path::from_pointer(error.instance_path().as_str());
        match error.kind() {
            Rule::AdditionalProperties { unexpected } => {
                let known = known.clone().at(&path);
                // First, since a misspelt name also shows up as a missing one.
                let shown = unexpected.iter().take(PROBLEMS_SHOWN + 1);
                problems.splice(..0, shown.map(|name| unknown(&path, name, &known)));
            }
            Rule::Required { property } => {
                let path = path.child(property.as_str().unwrap_or_default());
                problems.push(format!("{path}: required, but missing."));
            }
            _ => problems.push(format!("{path}: {}.", unmet(error))),
        }
    }
    if problems.len() > PROBLEMS_SHOWN {
        problems.truncate(PROBLEMS_SHOWN);
        problems.push("There are more.".to_owned());
    }
    Error::new(Code::InvalidRequest, problems.join(" "))
}

/// Builds a model, which may be stricter than its schema: a `u16` has a range, for one.
pub(crate) fn deserialize<'de, T: Deserialize<'de>>(
    properties: impl Deserializer<'de>,
) -> Result<T> {
    serde_path_to_error::deserialize(properties).map_err(|error| {
        let key = |segment: &Segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => shorten(&other.to_string(), LONGEST_QUOTE),
        };
        let path = Path(error.path().iter().map(key).collect());
        let why = shorten(&without_value(&error.inner().to_string()), 5 * LONGEST_QUOTE);
        Error::new(Code::InvalidRequest, format!("{why}.")).at(path)
    })
}

/// Keeps the parts of serde's complaint that come from the model. A type's own may hold anything.
fn without_value(complaint: &str) -> String {
    let starts = |starts: &[&str]| starts.iter().any(|start| complaint.starts_with(start));
    if complaint == NOT_KNOWN
        || starts(&["missing field `", "duplicate field `", "unknown field `"])
    {
        return complaint.to_owned();
    }
    let is_serdes =
        starts(&["invalid type: ", "invalid value: ", "invalid length ", "unknown variant `"]);
    let Some((came, expected)) = complaint.rsplit_once(", expected ").filter(|_| is_serdes) else {
        return "the handler cannot accept this value".to_owned();
    };
    let kind = match came.strip_prefix("invalid type: ").and_then(|it| it.split(' ').next()) {
        Some("floating") => "number",
        Some("sequence") => "array",
        Some("map") => "object",
        Some(kind) => kind,
        None => return format!("expected {expected}"),
    };
    format!("expected {expected}, got {}", type_in_words(kind))
}

fn unknown(parent: &Path, name: &str, known: &Facets<'_>) -> String {
    let name = shorten(name, LONGEST_QUOTE);
    let problem = format!("{}: unknown property.", parent.child(&name));
    match closest(&name, known.property_names()) {
        Some(suggestion) => format!("{problem} Did you mean {suggestion}?"),
        None => problem,
    }
}

pub(super) fn closest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let scored = known
        .map(|other| (strsim::normalized_damerau_levenshtein(&name, &other.to_lowercase()), other));
    let similar = scored.filter(|(similarity, _)| *similarity >= LEAST_SIMILARITY);
    similar.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, other)| other)
}

fn unmet(error: &ValidationError<'_>) -> String {
    let expected = match error.kind() {
        Rule::Type { kind: TypeKind::Single(only) } => type_in_words(&only.to_string()).to_owned(),
        Rule::Type { kind: TypeKind::Multiple(several) } => {
            let names: Vec<_> = several.iter().map(|one| type_in_words(&one.to_string())).collect();
            names.join(" or ")
        }
        Rule::Enum { options } => {
            let options: Vec<_> =
                options.as_array().into_iter().flatten().map(Value::to_string).collect();
            format!("one of {}", shorten(&options.join(", "), 5 * LONGEST_QUOTE))
        }
        Rule::Constant { expected_value } => expected_value.to_string(),
        Rule::Minimum { limit } => format!("at least {limit}"),
        Rule::Maximum { limit } => format!("at most {limit}"),
        Rule::ExclusiveMinimum { limit } => format!("more than {limit}"),
        Rule::ExclusiveMaximum { limit } => format!("less than {limit}"),
        Rule::MultipleOf { multiple_of } => format!("a multiple of {multiple_of}"),
        Rule::MinLength { limit } => format!("at least {limit} character(s)"),
        Rule::MaxLength { limit } => format!("at most {limit} character(s)"),
        Rule::MinItems { limit } => format!("at least {limit} item(s)"),
        Rule::MaxItems { limit } => format!("at most {limit} item(s)"),
        Rule::MinProperties { limit } => format!("at least {limit} key(s)"),
        Rule::MaxProperties { limit } => format!("at most {limit} key(s)"),
        Rule::Custom { message, .. } => message.clone(),
        Rule::PropertyNames { error } => {
            return format!("has a bad key ({})", unmet(error));
        }
        Rule::UniqueItems => return "expected no item twice".to_owned(),
        Rule::OneOfMultipleValid { .. } => {
            return "expected only one of the forms that it combines".to_owned();
        }
        Rule::AnyOf { context } | Rule::OneOfNotValid { context } => {
            let explain = |error: &ValidationError<'_>| match error.kind() {
                Rule::Required { property } => format!("{property} is missing"),
                _ => unmet(error),
            };
            let forms: Vec<_> =
                context.iter().filter_map(|form| form.first()).map(explain).collect();
            return format!("fits none of its allowed forms ({})", forms.join("; or "));
        }
        _ => return error.masked_with("the value").to_string(),
    };
    match error.instance().as_ref() {
        Value::Array(items) => format!("expected {expected}, got a list of {}", items.len()),
        Value::String(text) if is_misplaced_word(text, error.kind()) => {
            format!("expected {expected}, got {text:?}")
        }
        value if matches!(error.kind(), Rule::Type { .. }) => {
            format!("expected {expected}, got {}", type_in_words(type_of(value)))
        }
        _ => format!("expected {expected}"),
    }
}

/// Whether `text` is such as `yes` or `auto`. With no digit, it is no slip for a numeric secret either.
fn is_misplaced_word(text: &str, rule: &Rule) -> bool {
    use jsonschema::JsonType::{Boolean, Integer, Number};
    matches!(rule, Rule::Type { kind: TypeKind::Single(Boolean | Integer | Number) })
        && text.len() <= LONGEST_WORD
        && text.bytes().all(|byte| byte.is_ascii_alphabetic())
}

fn type_in_words(json_type: &str) -> &'static str {
    match json_type {
        "boolean" => "true or false",
        "integer" => "an integer",
        "number" => "a number",
        "string" => "a string",
        "array" => "a list",
        "object" => "an object",
        _ => "nothing",
    }
}
