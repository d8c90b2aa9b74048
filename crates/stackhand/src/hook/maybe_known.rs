//! A property whose value CloudFormation may not know yet.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserialize, Deserializer, Error, Visitor};

use crate::schemaless::MAYBE_KNOWN;

/// A property whose value CloudFormation may not know yet, as in a change set where it comes from a
/// resource that is still to be made. [`Hook`](super::Hook) has an example.
///
/// A dynamic reference and an unresolved function are unknown too. No check follows that of a
/// [resource target](super::TargetKind::Resource), so a hook that must let nothing through refuses
/// what is unknown there.
///
/// A plain field fails on such a value, and so does any field under serde's `flatten` or `untagged`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MaybeKnown<T> {
    /// The value.
    Known(T),
    /// The hook is not shown the value.
    Unknown,
}

/// Without the value, which may be a secret.
impl<T> fmt::Debug for MaybeKnown<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(_) => f.debug_tuple("Known").finish_non_exhaustive(),
            Self::Unknown => f.write_str("Unknown"),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for MaybeKnown<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(MAYBE_KNOWN, MaybeKnownVisitor(PhantomData))
    }
}

struct MaybeKnownVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for MaybeKnownVisitor<T> {
    type Value = MaybeKnown<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a property")
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(MaybeKnown::Unknown)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, value: D) -> Result<Self::Value, D::Error> {
        T::deserialize(value).map(MaybeKnown::Known)
    }
}
