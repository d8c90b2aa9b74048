//! Secrets, and an invocation's list of them, by which they are kept out of whatever leaves it.

use std::cell::{LazyCell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rand::distr::{Alphanumeric, SampleString};
use rand::rand_core::UnwrapErr;
use rand::rngs::SysRng;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// A shorter secret would match inside ordinary words, so it counts only as a word of its own.
const SHORTEST_WITHIN_WORDS: usize = 6;
const SECRET_NAMES: [&str; 5] = ["password", "secret", "token", "key", "credential"];

tokio::task_local! {
    /// Each value, and whether it is a `Secret`'s. Any other is only kept out of reasons.
    static KNOWN: RefCell<BTreeMap<String, bool>>;
}

/// A password, a token or a key: as a property, a step's result or an attribute.
///
/// # Guarantees
///
/// - Its value is masked in every reason and progress message, even where an API has echoed it, and
///   `Debug` never shows it.
/// - A `Custom::` answer with an attribute that holds it is `NoEcho`.
/// - It is never put in a rule or a stamp. With `STACKHAND_TABLE=none` the operation fails instead.
///
/// # Caveats
///
/// A registry type keeps a step's result in the callback context, which CloudFormation stores until
/// the operation ends. It has no `NoEcho`, so a secret is left out of its returned model.
///
/// ```
/// let key = stackhand::Secret::new("correct-horse");
/// assert_eq!((key.expose(), format!("{key:?}").as_str()), ("correct-horse", "Secret(***)"));
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// Marks `value` as secret. [`Op::secret`](crate::Op::secret) generates one.
    pub fn new(value: impl Into<String>) -> Self {
        let value = value.into();
        note(&value, true);
        Self(value)
    }

    pub(crate) fn random(length: usize) -> Self {
        Self::new(Alphanumeric.sample_string(&mut UnwrapErr(SysRng), length))
    }

    /// The value, for the call that needs it.
    pub fn expose(&self) -> &str {
        // It may have been made at start-up, before this invocation's list.
        note(&self.0, true);
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(***)")
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.expose())
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::new)
    }
}

/// Runs one invocation, with a list of its own.
pub(crate) fn tracked<F: Future>(invocation: F) -> impl Future<Output = F::Output> {
    KNOWN.scope(RefCell::default(), invocation)
}

fn note(value: &str, is_typed: bool) {
    let _ = KNOWN.try_with(|known| {
        if !value.is_empty() {
            *known.borrow_mut().entry(value.to_owned()).or_default() |= is_typed;
        }
    });
}

/// Keeps a write-only value out of reasons: all of a text, and of an object what is named as a secret.
pub(crate) fn conceal(value: &Value, is_named: bool) {
    let is_secret = |name: &str| SECRET_NAMES.iter().any(|part| name.to_lowercase().contains(part));
    match value {
        Value::String(text) if is_named && text.len() >= SHORTEST_WITHIN_WORDS => note(text, false),
        Value::Array(items) => items.iter().for_each(|item| conceal(item, is_named)),
        Value::Object(object) => object.iter().for_each(|(name, it)| conceal(it, is_secret(name))),
        _ => {}
    }
}

/// The rest of `text`, if it starts with `character` as JSON, a URL or a form escapes it.
fn after_escaped(text: &str, character: char) -> Option<&str> {
    text.starts_with(['%', '\\', '+']).then_some(())?;
    let plain = character.to_string();
    let json = Value::from(plain.as_str()).to_string();
    let forms = [
        utf8_percent_encode(&plain, NON_ALPHANUMERIC).to_string(),
        plain.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect(),
        json[1..json.len() - 1].replace('/', "\\/").replace(' ', "+"),
    ];
    forms.iter().find_map(|form| {
        let (start, rest) = text.split_at_checked(form.len())?;
        start.eq_ignore_ascii_case(form).then_some(rest)
    })
}

/// Where `secret` stands in `text`. Encoders differ in what they escape, so any character may be.
fn places<'a>(text: &'a str, secret: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let starts = text.char_indices().take_while(|(at, _)| at + secret.len() <= text.len());
    starts.filter_map(move |(at, _)| {
        let after = |rest: &'a str, it| after_escaped(rest, it).or_else(|| rest.strip_prefix(it));
        let rest = secret.chars().try_fold(&text[at..], after);
        let rest = rest.or_else(|| text[at..].strip_prefix(secret))?;
        let is_word = !text[..at].ends_with(char::is_alphanumeric)
            && !rest.starts_with(char::is_alphanumeric);
        (secret.len() >= SHORTEST_WITHIN_WORDS || is_word).then_some(at..text.len() - rest.len())
    })
}

/// `text` without the known secrets.
pub(crate) fn mask(text: &str) -> String {
    KNOWN.try_with(|known| hide(text, known.borrow().keys())).unwrap_or_else(|_| text.to_owned())
}

/// `text` without any [`Secret`]. A value that only its name marks as secret stays.
pub(crate) fn mask_typed(text: &str) -> String {
    let masked = KNOWN.try_with(|known| {
        hide(text, known.borrow().iter().filter(|(_, is_typed)| **is_typed).map(|(it, _)| it))
    });
    masked.unwrap_or_else(|_| text.to_owned())
}

/// `text` without `values`, as they are and as JSON, a URL or a form writes them.
pub(crate) fn hide<'a>(text: &str, values: impl IntoIterator<Item = &'a String>) -> String {
    let mut hidden = vec![false; text.len()];
    for value in values {
        places(text, value).for_each(|place| hidden[place].fill(true));
    }
    let mut masked = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        match hidden[at] {
            false => masked.push(character),
            true if at == 0 || !hidden[at - 1] => masked.push_str("***"),
            true => {}
        }
    }
    masked
}

/// Whether any text in `value` holds a [`Secret`].
pub(crate) fn is_in(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            // A short one may also be a part of a name or an ARN, which is no secret.
            let holds = |secret: &str| {
                text == secret
                    || (secret.len() >= SHORTEST_WITHIN_WORDS
                        && places(text, secret).next().is_some())
            };
            let search = |known: &RefCell<BTreeMap<String, bool>>| {
                known.borrow().iter().any(|(secret, is_typed)| *is_typed && holds(secret))
            };
            KNOWN.try_with(search).unwrap_or_default()
        }
        Value::Array(items) => items.iter().any(is_in),
        Value::Object(object) => object.values().any(is_in),
        _ => false,
    }
}

/// The known secrets that are a part of `stored`, even if escaped.
pub(crate) fn within(stored: &impl Serialize) -> Vec<Secret> {
    fn holds(value: &Value, secret: &str) -> bool {
        let shows = |text: &str| places(text, secret).next().is_some();
        match value {
            Value::String(text) => shows(text),
            Value::Array(items) => items.iter().any(|it| holds(it, secret)),
            Value::Object(object) => object.iter().any(|(key, it)| shows(key) || holds(it, secret)),
            scalar => shows(&scalar.to_string()),
        }
    }
    let value = LazyCell::new(|| serde_json::to_value(stored).unwrap_or_default());
    let is_stored =
        |secret: &String| secret.len() >= SHORTEST_WITHIN_WORDS && holds(&value, secret);
    let known = KNOWN.try_with(|known| known.borrow().clone()).unwrap_or_default();
    let found = known.into_iter().filter(|(secret, is_typed)| *is_typed && is_stored(secret));
    found.map(|(secret, _)| Secret(secret)).collect()
}

/// `value` without the fields and items that hold a [`Secret`].
pub(crate) fn removed(value: Value) -> Value {
    let stays = |value: &Value| !(value.is_string() && is_in(value));
    match value {
        Value::Array(items) => items.into_iter().filter(stays).map(removed).collect(),
        Value::Object(object) => {
            let fields = object.into_iter().filter(|(_, value)| stays(value));
            fields.map(|(name, value)| (name, removed(value))).collect()
        }
        scalar => scalar,
    }
}
