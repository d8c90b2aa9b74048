//! Unquoted YAML scalars as CloudFormation reads them: by YAML 1.1, without timestamps.

use serde_json::Value;

use crate::error::Remark;

const READS: &str = "CloudFormation reads";
const ADVICE: &str = "put it in quotes to keep it as written";

/// The text that a handler receives for an unquoted scalar, with a note if that may surprise.
pub(super) fn read(
    line: usize,
    plain: &str,
    value: &Value,
    notes: &mut Vec<Remark>,
) -> Option<String> {
    let read = value.as_bool().map(|it| it.to_string()).or_else(|| number(plain));
    if let Some(read) = read.as_ref().filter(|read| !read.eq_ignore_ascii_case(plain)) {
        notes.push(Remark::new(line, format!("{READS} {plain} as {read}; {ADVICE}")));
    }
    read.or_else(|| value.is_number().then(|| plain.to_owned()))
}

/// Takes the value out of each such note whose line or reading may be that of a secret.
pub(crate) fn withhold_readings(notes: &mut [Remark], is_secret: impl Fn(usize, &str) -> bool) {
    for note in notes.iter_mut().filter(|note| note.text.starts_with(READS)) {
        if note.text.split([' ', ';']).nth(4).is_some_and(|read| is_secret(note.line, read)) {
            note.text = format!("{READS} this as a number or a boolean; {ADVICE}");
        }
    }
}

/// A whole float keeps its `.0`, and trailing zeros beyond that go.
pub(super) fn float(value: f64) -> String {
    if value.fract() == 0.0 { format!("{value:.1}") } else { value.to_string() }
}

fn number(plain: &str) -> Option<String> {
    let unsigned = plain.strip_prefix(['+', '-']).unwrap_or(plain);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let sign = if plain.starts_with('-') { "-" } else { "" };
    let digits = unsigned.replace('_', "");
    if digits.contains('.') {
        let is_decimal = digits.chars().all(|c| c.is_ascii_digit() || c == '.');
        return digits
            .parse()
            .ok()
            .filter(|_| is_decimal)
            .map(|value| format!("{sign}{}", float(value)));
    }
    if digits.contains('+') {
        return None;
    }
    let value = if let Some(hex) = digits.strip_prefix("0x") {
        u128::from_str_radix(hex, 16).ok()?
    } else if let Some(binary) = digits.strip_prefix("0b") {
        u128::from_str_radix(binary, 2).ok()?
    } else if digits.starts_with('0') {
        u128::from_str_radix(&digits, 8).ok()?
    } else {
        // Base 60, so 1:30 is 90. A plain integer is its one-place case.
        let mut places = digits.split(':');
        let first: u128 = places.next()?.parse().ok()?;
        places.try_fold(first, |value, place| {
            let place =
                place.parse().ok().filter(|&sixtieths| sixtieths < 60 && place.len() <= 2)?;
            value.checked_mul(60)?.checked_add(place)
        })?
    };
    Some(format!("{sign}{value}"))
}
