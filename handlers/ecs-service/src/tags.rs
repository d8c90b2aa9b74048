//! The service's tags: the stack's, the resource's, and our mark of ownership.

use std::collections::BTreeMap;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Service as Live;
use serde::{Deserialize, Serialize};
use stackhand::{Code, Error, Ownership, Request, Result, Stamped, TagDiff, TagRules, Tags};
pub(crate) use stackhand_ecs::tags::{LIMIT, apply, get, origin, to_sdk};
use stackhand_ecs::tags::{mark_with_origin, may_be_full, set};

use crate::mapping::{FAILED_TAG, NONCE_TAG, nonce_tag};
use crate::model::{self, Service};

pub(crate) const OWNER_TAG: &str = Ownership::TAG;
pub(crate) const RULES: TagRules =
    TagRules::new(LIMIT, &[OWNER_TAG, Stamped::TAG, NONCE_TAG, FAILED_TAG]).allowing_repeats();
/// The room that drifted values may take in the context. Beyond it, a rollback uses the template's.
const UNDO_BYTES: usize = 120;

/// The live value of each changed tag that was not as the previous template says.
#[derive(Serialize, Deserialize)]
pub(crate) struct TagUndo(BTreeMap<String, Option<String>>);

/// The tags on either side of an update.
pub(crate) struct Retag {
    before: Tags,
    /// Still with the old nonce, which changes only once the deployment has succeeded.
    during: Tags,
    after: Tags,
    has_stack: bool,
}

impl Retag {
    pub(crate) fn new(
        request: &Request,
        previous: Option<&Service>,
        want: &Service,
    ) -> Result<Self> {
        let (owner, old_nonce) = (request.owner(), previous.and_then(nonce_tag));
        let earlier = RULES.merged(request.previous_stack_tags(), own(previous));
        let wanted = checked(request, want)?;
        Ok(Self {
            has_stack: owner.is_some(),
            before: with_ours(earlier, owner.clone(), old_nonce.clone()),
            during: with_ours(wanted.clone(), owner.clone(), old_nonce),
            after: with_ours(wanted, owner, nonce_tag(want)),
        })
    }

    /// What a rollback must know, or `None` if the live tags are as wanted.
    pub(crate) fn plan(&self, live: &Live) -> Option<TagUndo> {
        let (mut live, forward) = (counted(live), self.forward());
        // The owner has been checked, and its tag may hold a stamp as well.
        if let Some((tagged, owner)) = live.get_mut(OWNER_TAG).zip(self.during.get(OWNER_TAG)) {
            tagged.clone_from(owner);
        }
        let differs = forward.set().iter().any(|(key, value)| live.get(key) != Some(value))
            || forward.remove().iter().any(|key| live.contains_key(key));
        let change = TagDiff::between(&self.before, &self.during);
        let mut room = UNDO_BYTES;
        let drifted = (change.set().keys().chain(change.remove()))
            .filter(|key| live.get(*key) != self.before.get(*key))
            .map(|key| (key.clone(), live.get(key).cloned()))
            .filter(|entry| {
                // Doubled quotes and escapes included.
                let size = serde_json::json!(entry).to_string().escape_default().count();
                room.checked_sub(size).map(|left| room = left).is_some()
            });
        differs.then(|| TagUndo(drifted.collect()))
    }

    /// Whether the templates differ in their tags.
    pub(crate) fn changes(&self) -> bool {
        self.before != self.during
    }

    /// Sets every wanted tag, and removes only what an earlier template set.
    pub(crate) fn forward(&self) -> TagDiff {
        let mut dropped = self.before.clone();
        // Someone may have made room for it, to hand the service over.
        dropped.extend(self.has_stack.then(|| (OWNER_TAG.to_owned(), String::new())));
        dropped.retain(|key, _| !self.during.contains_key(key));
        let mut wanted = self.during.clone();
        wanted.remove(NONCE_TAG);
        TagDiff::between(&dropped, &wanted)
    }

    pub(crate) fn backward(&self, undo: &TagUndo) -> TagDiff {
        let mut was_live = self.before.clone();
        for (key, value) in &undo.0 {
            match value {
                Some(value) => was_live.insert(key.clone(), value.clone()),
                None => was_live.remove(key),
            };
        }
        TagDiff::between(&self.during, &was_live)
    }

    pub(crate) fn nonce(&self) -> Option<TagDiff> {
        Some(TagDiff::between(&self.during, &self.after)).filter(|diff| !diff.is_empty())
    }
}

/// A repeated CreateService must have the very tags that the first had, so they follow the `revision`.
pub(crate) fn for_create(request: &Request, want: &Service, revision: u32) -> Result<Tags> {
    let mut tags = with_ours(checked(request, want)?, request.owner(), nonce_tag(want));
    if revision >= 2 && tags.len() < LIMIT {
        tags.insert(Stamped::TAG.into(), request.stamp());
    } else if let Some(mark) = tags.get_mut(OWNER_TAG).filter(|_| revision >= 3) {
        *mark = mark_with_origin(request, &request.stamp());
    }
    Ok(tags)
}

fn own(model: Option<&Service>) -> impl Iterator<Item = (Option<&str>, Option<&str>)> {
    let tags = model.and_then(|model| model.tags.as_ref()).into_iter().flatten();
    tags.map(|tag| (tag.key.as_deref(), tag.value.as_deref()))
}

fn checked(request: &Request, want: &Service) -> Result<Tags> {
    RULES.wanted(request.stack_tags(), own(Some(want)))
}

/// Adds our own tags while there is room.
fn with_ours(mut tags: Tags, owner: Option<String>, nonce: Option<String>) -> Tags {
    for (key, value) in [(OWNER_TAG, owner), (NONCE_TAG, nonce)] {
        if let Some(value) = value.filter(|_| tags.len() < LIMIT) {
            tags.insert(key.into(), value);
        }
    }
    tags
}

pub(crate) fn is_full(live: &Live) -> bool {
    counted(live).len() >= LIMIT
}

pub(crate) fn has_failure(live: &Live) -> bool {
    get(live.tags(), FAILED_TAG).is_some_and(|note| !note.is_empty())
}

/// Tells whether it worked, and never fails: the update's own cause must stay the reason.
pub(crate) async fn note_failure(ecs: &Client, arn: &str, note: &str) -> Result<bool> {
    Ok(set(ecs, arn, &Tags::from([(FAILED_TAG.into(), note.into())])).await.is_ok())
}

/// Records the deployed nonce. If others' tags have filled the slots, the deployment stays a success.
pub(crate) async fn note_nonce(ecs: &Client, arn: &str, nonce: &TagDiff) -> Result<()> {
    match apply(ecs, arn, nonce).await {
        Err(error) if may_be_full(&error) => {
            tracing::warn!(aws_code = error.aws_code(), "there is no room for the nonce's tag");
            Ok(())
        }
        noted => noted,
    }
}

pub(crate) async fn forget_failure(ecs: &Client, arn: &str) -> Result<()> {
    let answer = ecs.untag_resource().resource_arn(arn).tag_keys(FAILED_TAG).send().await;
    match answer.map_err(Error::from) {
        // Our own bookkeeping must not fail a stack's rollback.
        Err(error) if error.code() == Code::AccessDenied => {
            note_failure(ecs, arn, "").await.map(drop)
        }
        answer => answer.map(drop),
    }
}

/// The tags that a template could have stated.
pub(crate) fn visible(live: &Live) -> Vec<model::Tag> {
    let stated =
        live.tags().iter().filter(|tag| !tag.key().is_some_and(|key| RULES.is_reserved(key)));
    stated.map(|tag| model::Tag { key: tag.key.clone(), value: tag.value.clone() }).collect()
}

/// The tags that count towards the limit.
pub(crate) fn counted(live: &Live) -> Tags {
    let pairs = live.tags().iter().map(|tag| (tag.key(), tag.value()));
    TagRules::new(LIMIT, &[]).merged(&Tags::new(), pairs)
}
