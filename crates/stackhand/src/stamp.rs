//! Proof, kept on a resource, of which stack and which request made it.

use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::schema::Schema;
use crate::text::digest;

const FORMAT: &str = "1";
/// As many digits of a request's token as the not-created marker has.
pub(crate) const REQUEST_DIGITS: usize = 12;

/// A resource that bears a [`Request::stamp`](crate::Request::stamp), as
/// [`Resource::find_stamped`](crate::Resource::find_stamped) returns it.
///
/// ```
/// let found = stackhand::Stamped::new("queue-1", "the tag's value", std::time::SystemTime::now());
/// assert_eq!(format!("{found:?}"), "Stamped { .. }");
/// ```
#[derive(Clone)]
pub struct Stamped {
    pub(crate) id: String,
    /// `None` if the text is no stamp of ours.
    pub(crate) stamp: Option<Stamp>,
    pub(crate) created_at: SystemTime,
}

impl Stamped {
    /// The key of the tag that holds the stamp, on a resource that takes tags.
    pub const TAG: &'static str = "stackhand:origin";

    /// `id` is the primary identifier, and `stamp` the text on the resource, whatever it says.
    pub fn new(id: impl Into<String>, stamp: &str, created_at: SystemTime) -> Self {
        Self { id: id.into(), stamp: stamp.to_owned().try_into().ok(), created_at }
    }
}

impl fmt::Debug for Stamped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stamped").finish_non_exhaustive()
    }
}

/// Digests of a set of properties. Write-only ones are left out, since anyone can read a tag.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub(crate) struct Fingerprint {
    pub(crate) create_only: String,
    pub(crate) all: String,
}

impl From<Fingerprint> for String {
    fn from(Fingerprint { create_only, all }: Fingerprint) -> Self {
        format!("{create_only}.{all}")
    }
}

impl From<String> for Fingerprint {
    fn from(text: String) -> Self {
        let (create_only, all) = text.split_once('.').unwrap_or_default();
        Self { create_only: create_only.to_owned(), all: all.to_owned() }
    }
}

impl Fingerprint {
    pub(crate) fn of(schema: &Schema, properties: &Value) -> Self {
        let mut visible = schema.without_write_only(properties.clone());
        visible.sort_all_objects();
        Self {
            create_only: short_digest(&schema.create_only_values(&visible).to_string()),
            all: short_digest(&visible.to_string()),
        }
    }

    /// What a new stamp holds. A digest of everything would confirm a guessed password.
    pub(crate) fn without_all(self) -> Self {
        Self { all: String::new(), ..self }
    }

    /// Whether this, from a stamp, may be of the properties whose whole fingerprint is `other`.
    pub(crate) fn describes(&self, other: &Self) -> bool {
        self.create_only == other.create_only && (self.all.is_empty() || self.all == other.all)
    }
}

/// Eight fields joined by dots. It stays on resources, so every later release must read it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Stamp {
    /// A digest of the stack's id and the logical id.
    pub(crate) scope: String,
    /// The start of the request's token.
    pub(crate) request: String,
    pub(crate) properties: Fingerprint,
    /// A digest of the id that was being replaced, or empty.
    pub(crate) replaced_id: String,
    /// Of that resource's properties, or empty.
    pub(crate) replaced_properties: Fingerprint,
}

impl Stamp {
    /// A stamp that names the request, and no properties yet.
    pub(crate) fn new(stack_id: &str, logical_id: &str, token: &str) -> Self {
        Self {
            scope: digest(&[stack_id, logical_id])[..16].to_owned(),
            request: token.chars().take(REQUEST_DIGITS).collect(),
            ..Self::default()
        }
    }
}

pub(crate) fn short_digest(text: &str) -> String {
    digest(&[text])[..10].to_owned()
}

impl From<Stamp> for String {
    fn from(stamp: Stamp) -> Self {
        let Stamp { scope, request, properties, replaced_id, replaced_properties } = stamp;
        let [new, old] = [properties, replaced_properties].map(String::from);
        [FORMAT, &scope, &request, &new, &replaced_id, &old].join(".")
    }
}

impl TryFrom<String> for Stamp {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let [FORMAT, scope, request, a, b, replaced_id, c, d] =
            text.split('.').collect::<Vec<_>>()[..]
        else {
            return Err("not a stamp");
        };
        let fingerprint = |create_only: &str, all: &str| Fingerprint {
            create_only: create_only.to_owned(),
            all: all.to_owned(),
        };
        Ok(Self {
            scope: scope.to_owned(),
            request: request.to_owned(),
            properties: fingerprint(a, b),
            replaced_id: replaced_id.to_owned(),
            replaced_properties: fingerprint(c, d),
        })
    }
}
