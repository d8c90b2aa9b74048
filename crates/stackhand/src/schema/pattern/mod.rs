//! A schema's regular expressions, which are Java's. They are translated for fancy-regex to match.

mod translation;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use fancy_regex::{Regex, RegexBuilder};

use self::translation::{Dialect, translate};

/// For one value, where a look-around, a back reference or a large count rules out the linear engine.
pub(super) const MOST_BACKTRACKS: usize = 1_000_000;
/// What cannot backtrack may read the rest of the value again from every position, and is not counted.
const LONGEST_VALUE_REREAD: usize = 4000;

/// A regular expression in Java's syntax. It is compiled once, on first use.
pub struct Pattern {
    text: String,
    /// Java's reading or JSON Schema's, whichever matches.
    translated: String,
    regex: OnceLock<Option<Regex>>,
}

impl Pattern {
    /// Refuses what is plainly no pattern, and says why.
    pub fn parse(text: &str) -> Result<Self, String> {
        let readings = [Dialect::Java, Dialect::JsonSchema].map(|it| translate(text, it));
        let translated = match readings {
            [Err(why), Err(_)] => return Err(format!("the pattern {text} {why}")),
            [Ok(java), Ok(json)] if java != json => format!("(?:{java})|(?:{json})"),
            [Ok(only), _] | [_, Ok(only)] => only,
        };
        Ok(Self { text: text.to_owned(), translated, regex: OnceLock::new() })
    }

    /// Like `parse`, for a schema's pattern, which is kept for the life of the process.
    pub(super) fn shared(text: &str) -> Result<Arc<Self>, String> {
        type Known = BTreeMap<String, Result<Arc<Pattern>, String>>;
        static KNOWN: Mutex<Known> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(text.to_owned()).or_insert_with(|| Self::parse(text).map(Arc::new)).clone()
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// `None` if fancy-regex cannot take the pattern, which is then not enforced.
    pub(super) fn regex(&self) -> Option<&Regex> {
        let build = || RegexBuilder::new(&self.translated).backtrack_limit(MOST_BACKTRACKS).build();
        self.regex.get_or_init(|| build().ok()).as_ref()
    }

    /// Whether it matches any part of `value`. `None` if it is not enforced, or cannot tell for this value.
    pub fn is_match(&self, value: &str) -> Option<bool> {
        let has = |parts: &[&str]| parts.iter().any(|part| self.text.contains(part));
        // A look-ahead at the very start reads once.
        let rest = self.text.strip_prefix("^(").unwrap_or(&self.text);
        let rereads = ["(?=", "(?!", "(?<=", "(?<!", "(?>"].iter().any(|it| rest.contains(it))
            || ["*+", "++"].iter().any(|it| self.translated.contains(it));
        let is_costly = rereads && value.len() > LONGEST_VALUE_REREAD;
        // Java folds the case of ASCII alone, so a negation may exclude less there than here.
        let may_overreach = has(&["(?i", "(?si"]) && has(&["[^", "(?!", "(?<!", r"\W", r"\P"]);
        if is_costly || (may_overreach && !value.is_ascii()) {
            return None;
        }
        self.regex()?.is_match(value).ok()
    }
}

#[cfg(test)]
mod tests;
