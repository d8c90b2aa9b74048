//! Masks what a refusal repeats of its request.
//!
//! Both sides are unescaped and compared without case or spacing, since a server echoes in a form of
//! its own.

use std::collections::HashMap;

use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_types::base64;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use stackhand::plain_text;
use url::{Url, form_urlencoded};

/// This many characters in a row are an echo, even of only part of a value.
const RUN: usize = 8;
/// A shorter value is masked only as a whole word, or little of the cause would be left.
const SHORTEST_INSIDE_A_WORD: usize = 6;
const LONGEST_REFUSAL: usize = 16 * 1024;
const MOST_ESCAPINGS: usize = 6;
const OWN_HEADERS: [&str; 4] = ["accept", "content-length", "content-type", "user-agent"];
/// What stands between the values in a cookie, a setting or a document.
const SEPARATORS: [char; 11] = ['=', ':', ';', ',', '&', '@', '<', '>', '"', '\'', '\n'];
const ENTITIES: [(&str, &str); 7] = [
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&quot;", "\""),
    ("&#34;", "\""),
    ("&#39;", "'"),
    ("&#x27;", "'"),
    ("&amp;", "&"),
];

/// `refusal` as plain text, with `***` for each value of the request.
pub(crate) fn masked(refusal: &str, url: &Url, request: &HttpRequest) -> String {
    let kept = &refusal[..refusal.floor_char_boundary(LONGEST_REFUSAL)];
    let text: Vec<char> = unescaped(kept).chars().collect();
    let (places, letters): (Vec<_>, Vec<_>) = significant(text.iter().copied()).unzip();
    let mut starts = HashMap::<&[char], Vec<usize>>::new();
    for length in 1..=RUN {
        for (start, run) in letters.windows(length).enumerate() {
            starts.entry(run).or_default().push(start);
        }
    }
    let is_in_word = |place: usize| text.get(place).is_some_and(|it| it.is_alphanumeric());
    let is_edge = |place: usize| place == 0 || !is_in_word(place - 1) || !is_in_word(place);

    let mut hidden = vec![false; text.len()];
    if kept.len() < refusal.len() {
        // The cut may leave too little of a value to know it by.
        hidden[text.len().saturating_sub(RUN * RUN)..].fill(true);
    }
    let values = values(url, request);
    for value in values.iter().flat_map(|it| it.split(SEPARATORS).chain([it.as_str()])) {
        let value: Vec<_> = significant(unescaped(value).chars()).map(|(_, it)| it).collect();
        for run in value.windows(value.len().clamp(1, RUN)) {
            for start in starts.remove(run).unwrap_or_default() {
                let (from, to) = (places[start], places[start + run.len() - 1] + 1);
                if run.len() >= SHORTEST_INSIDE_A_WORD || (is_edge(from) && is_edge(to)) {
                    hidden[from..to].fill(true);
                }
            }
        }
    }
    let shown = text.iter().enumerate().map(|(place, character)| match hidden[place] {
        false => character.to_string(),
        true if place > 0 && hidden[place - 1] => String::new(),
        true => "***".to_owned(),
    });
    shown.collect()
}

/// The characters that every form of a value has, with their places.
fn significant(text: impl Iterator<Item = char>) -> impl Iterator<Item = (usize, char)> {
    let kept = text.enumerate().filter(|(_, it)| !matches!(it, ' ' | '+' | '\\'));
    kept.map(|(place, it)| (place, it.to_ascii_lowercase()))
}

fn unescaped(text: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..MOST_ESCAPINGS {
        let plainer = without_json_escapes(&percent_decode_str(&text).decode_utf8_lossy());
        let plainer = ENTITIES.iter().fold(plainer, |it, (from, to)| it.replace(from, to));
        if plainer == text {
            break;
        }
        text = plainer;
    }
    plain_text(&text)
}

fn without_json_escapes(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some(start) = text.find('\\') {
        // Such as `\n`, `\u00e9` and a surrogate pair.
        let escape = [2, 6, 12].into_iter().find_map(|length| {
            let quoted = format!("\"{}\"", text.get(start..start + length)?);
            Some((serde_json::from_str::<String>(&quoted).ok()?, length))
        });
        let (meaning, length) = escape.unwrap_or_else(|| ("\\".to_owned(), 1));
        plain.extend([&text[..start], &meaning]);
        text = &text[start + length..];
    }
    plain + text
}

/// What the request says, without the names of its fields, which a cause needs.
fn values(url: &Url, request: &HttpRequest) -> Vec<String> {
    // A short word in a path is a name too, such as `keys`.
    let is_value = |it: &&str| it.len() >= RUN || !it.bytes().all(|it| it.is_ascii_alphabetic());
    let mut values: Vec<_> = url.path().split('/').filter(is_value).map(str::to_owned).collect();
    add_form(url.query().unwrap_or_default().as_bytes(), &mut values);
    for (_, value) in request.headers().iter().filter(|(name, _)| !OWN_HEADERS.contains(name)) {
        let (_scheme, credentials) = value.split_once(' ').unwrap_or_default();
        let basic = value.strip_prefix("Basic ").and_then(|it| base64::decode(it).ok());
        let basic = String::from_utf8_lossy(basic.as_deref().unwrap_or_default());
        values.extend(basic.splitn(2, ':').map(str::to_owned));
        values.extend([value, credentials].map(str::to_owned));
    }
    let body = request.body().bytes().unwrap_or_default();
    let content_type = request.headers().get("content-type").unwrap_or_default();
    match serde_json::from_slice(body) {
        Ok(json) => add_leaves(json, &mut values),
        Err(_) if content_type.contains("x-www-form-urlencoded") => add_form(body, &mut values),
        Err(_) => values.push(String::from_utf8_lossy(body).into_owned()),
    }
    values
}

fn add_form(form: &[u8], values: &mut Vec<String>) {
    // A name without a value may be a token.
    let pairs = form_urlencoded::parse(form);
    values.extend(pairs.map(|(name, value)| if value.is_empty() { name } else { value }.into()));
}

fn add_leaves(json: Value, values: &mut Vec<String>) {
    match json {
        Value::String(text) => values.push(text),
        Value::Number(number) => values.push(number.to_string()),
        Value::Array(items) => items.into_iter().for_each(|it| add_leaves(it, values)),
        Value::Object(fields) => fields.into_iter().for_each(|(_, it)| add_leaves(it, values)),
        Value::Null | Value::Bool(_) => {}
    }
}
