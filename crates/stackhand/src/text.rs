//! Fitting text into CloudFormation's and EventBridge's limits.

use std::fmt::Write;

use serde::Serialize;
use sha2::{Digest, Sha256};

const GAP: &str = " ... ";

/// Shortens `text` to at most `max_bytes` by cutting out its middle, on character boundaries.
///
/// The start names a failure and the end of an AWS message holds its innermost cause, so both stay.
///
/// ```
/// let text = "CannotPullContainerError: retried 5 times: failed to resolve web:v9: not found";
/// assert_eq!(stackhand::host::shorten(text, 41), "CannotPullContaine ...  web:v9: not found");
/// assert_eq!(stackhand::host::shorten(text, 100), text);
/// ```
pub fn shorten(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let Some(kept) = max_bytes.checked_sub(GAP.len()) else {
        return text[text.ceil_char_boundary(text.len() - max_bytes)..].to_owned();
    };
    let head = &text[..text.floor_char_boundary(kept / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - (kept - head.len()))..];
    format!("{head}{GAP}{tail}")
}

/// Outside text as one line that is safe to print or to pass on: without terminal escapes, control
/// characters or direction overrides, and with anything that a CI runner would obey taken apart. What
/// looks like a secret becomes `***`, which no pattern can do for every secret.
///
/// ```
/// let hostile = "\u{1b}[31mfailed\u{1b}[0m\r\n::error::x ##[group]y \u{202e}AWS::ECS::Service";
/// assert_eq!(stackhand::plain_text(hostile), "failed : :error::x # #[group]y AWS::ECS::Service");
/// assert_eq!(stackhand::plain_text("DB_PASSWORD=hunter2 was refused"), "DB_PASSWORD=*** was refused");
/// ```
pub fn plain_text(text: &str) -> String {
    let is_invisible = |c: &char| {
        matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
    };
    // A line at a time, so that an escape which is never closed cannot swallow the rest.
    let lines = text.lines().map(|line| anstream::adapter::strip_str(line).to_string());
    let visible: String =
        lines.collect::<Vec<_>>().join(" ").chars().filter(|c| !is_invisible(c)).collect();
    let words = visible.split(|c: char| c.is_whitespace() || c.is_control());
    let disarmed = words.filter(|word| !word.is_empty()).map(|word| {
        let mut word = word.to_owned();
        // GitHub's `::name`, and the `##name[` of GitHub, Azure Pipelines and TeamCity.
        if word.strip_prefix("::").is_some_and(|rest| !rest.starts_with(char::is_numeric)) {
            word.insert(1, ' ');
        }
        while word.contains("##") && word.contains('[') {
            word = word.replace("##", "# #");
        }
        word
    });
    crate::masking::mask_secrets(disarmed.collect::<Vec<_>>().join(" "))
}

/// Like [`plain_text`], but it keeps the indentation, as a line of a log needs.
pub fn plain_line(line: &str) -> String {
    let blanks = line.chars().take_while(|c| matches!(c, ' ' | '\t'));
    let indent: usize = blanks.map(|c| if c == ' ' { 1 } else { 4 }).sum();
    format!("{}{}", " ".repeat(indent.min(40)), plain_text(line))
}

/// The lines of a log that are not blank, each as a [`plain_line`]. A secret may span several.
pub fn plain_lines(log: &str) -> Vec<String> {
    let lines = log.split(['\n', '\r']).map(plain_line).filter(|line| !line.trim().is_empty());
    crate::masking::mask_secrets(Vec::from_iter(lines).join("\n"))
        .lines()
        .map(str::to_owned)
        .collect()
}

/// The longest shortening of `text` whose `size`, once encoded, is at most `limit`.
pub(crate) fn shorten_to_fit(text: &str, limit: usize, size: impl Fn(&str) -> usize) -> String {
    let (mut fits, mut too_long) = (0, text.len().min(limit) + 1);
    if text.len() <= limit && size(text) <= limit {
        return text.to_owned();
    }
    while too_long - fits > 1 {
        let middle = fits.midpoint(too_long);
        if size(&shorten(text, middle)) <= limit {
            fits = middle;
        } else {
            too_long = middle;
        }
    }
    shorten(text, fits)
}

/// Joins two sentences, closing the first if it needs it.
pub(crate) fn join_sentences(first: &str, second: &str) -> String {
    match first.trim_end() {
        "" => second.to_owned(),
        first if first.ends_with(['.', '!', '?']) => format!("{first} {second}"),
        first => format!("{first}. {second}"),
    }
}

/// Compact JSON in pure ASCII, so that its length is the same in bytes and in characters.
pub(crate) fn ascii_json(value: &impl Serialize) -> String {
    // Only our own types come here, and they have string keys, so serializing cannot fail.
    let json = serde_json::to_string(value).unwrap_or_default();
    if json.is_ascii() {
        return json;
    }
    let mut ascii = String::with_capacity(json.len());
    for character in json.chars() {
        if character.is_ascii() {
            ascii.push(character);
        } else {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(ascii, "\\u{unit:04x}");
            }
        }
    }
    ascii
}

/// 32 hexadecimal digits. Tokens, names and physical ids derive from it, so it can never change.
pub(crate) fn digest(parts: &[&str]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `8192` as `8,192`.
pub fn grouped(number: usize) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_respects_every_limit_and_keeps_the_end() {
        let text = "é😀a".repeat(20) + "end";
        for limit in 0..text.len() + 2 {
            let short = shorten(&text, limit);
            assert!(short.len() <= limit);
            assert!(limit < 12 || short.ends_with("end"), "{limit}: {short}");
        }
    }

    #[test]
    fn fitting_counts_escapes() {
        let short = shorten_to_fit(&"\"é".repeat(500), 100, |text| ascii_json(&text).len());
        assert!((85..=100).contains(&ascii_json(&short).len()));
    }

    #[test]
    fn ascii_json_reads_back() {
        let json = ascii_json(&"naïve 😀");
        assert!(json.is_ascii());
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), "naïve 😀");
    }

    #[test]
    fn digests_tell_the_parts_apart() {
        assert_ne!(digest(&["ab", "c"]), digest(&["a", "bc"]));
    }

    #[test]
    fn numbers_are_grouped() {
        assert_eq!([12, 8192, 1_000_005].map(grouped), ["12", "8,192", "1,000,005"]);
    }
}
