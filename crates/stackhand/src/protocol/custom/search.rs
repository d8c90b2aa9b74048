//! Gathers the proof that a resource is lost: this stack's request made it, and CloudFormation has
//! never held it. The first comes from the item or a stamp, and the second from the item or the events.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::host::StackEvents;
use super::limits::{BRIEF_TIMEOUT, LONGEST_SEARCH, STORE_TIMEOUT};
use super::stack_events::{self, was_held};
use super::wire::{Action, Candidate, Lost, Operation, Phase, Properties, Search};
use crate::engine::Handler;
use crate::stamp::{Fingerprint, Stamp};
use crate::time::to_epoch;
use crate::{Check, Code, New, Op, Request, Result, STALE_FOR, Stamped};

pub(super) struct Searcher {
    pub(super) handler: Option<Arc<dyn Handler>>,
    pub(super) events: Arc<dyn StackEvents>,
    /// Of the old properties and of the new.
    pub(super) fingerprints: [Fingerprint; 2],
    /// The ids that the item accounts for, and their translations.
    pub(super) known: Vec<String>,
    pub(super) properties: Properties,
    pub(super) operation: Operation,
    pub(super) search: Search,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Findings {
    /// Each has its id. In the end, only those that are proven lost.
    found: Vec<Candidate>,
    /// The tokens of the creates that have made nothing.
    fruitless: Vec<String>,
    /// Whether the resource at hand has the wanted create-only properties, and whether it has all.
    keeps: bool,
    restores: bool,
    /// Whether nothing is remembered of the creates, not even a marker.
    is_blind: bool,
}

impl Findings {
    /// Revises the plan, and returns the next phase.
    pub(super) fn apply(self, operation: &mut Operation) -> Phase {
        let plan = &mut operation.plan;
        if self.restores {
            plan.restore();
        } else if self.keeps {
            plan.keep_resource();
        }
        plan.is_void |= self.is_blind && !self.found.is_empty();
        operation.cleared =
            self.found.iter().map(|it| it.token.clone()).chain(self.fruitless).collect();
        let lost =
            self.found.into_iter().filter_map(|it| Some(Lost { id: it.id?, by_old: it.by_old }));
        let lost = Vec::from_iter(lost);
        if lost.is_empty() { Phase::Handle } else { Phase::Remove(lost) }
    }
}

impl Searcher {
    /// Runs as an operation whose value is [`Findings`].
    pub(super) async fn run(self, op: Op<New>) -> Result<Value> {
        let (request, op) = (op.request(), op.identify("search"));
        let look = op.stabilize("find lost resources", || self.find(&request));
        let mut findings = look.timeout(LONGEST_SEARCH).await?;
        if !findings.found.is_empty() {
            let proven = op.call("read the stack's events", |_| self.prove(&findings)).await?;
            let mut proven = proven.into_iter();
            findings.found.retain(|_| proven.next().unwrap_or_default());
        }
        Ok(json!(findings))
    }

    /// The stamps of this logical resource under one set of properties. `None` if the handler cannot look.
    async fn stamped(
        &self,
        request: Request,
        by_old: bool,
    ) -> Result<Option<Vec<(Stamped, Stamp)>>> {
        let Some((handler, properties)) = self.handler.clone().zip(self.properties.select(by_old))
        else {
            return Ok(None);
        };
        let scope = self.operation.stamp().scope;
        let in_scope =
            |it: Stamped| it.stamp.clone().filter(|it| it.scope == scope).map(|stamp| (it, stamp));
        match handler.find(request, properties).await {
            Ok(found) => return Ok(Some(found.into_iter().filter_map(in_scope).collect())),
            Err(error) if error.is_retryable() => return Err(error),
            Err(error) if error.code() == Code::InvalidRequest && error.aws_code().is_none() => {
                tracing::info!("the handler declines to look for what a cancelled request made");
            }
            Err(error) => tracing::warn!(
                code = %error.code(),
                aws_code = error.aws_code(),
                "cannot look for what a cancelled request made, so any such resource stays"
            ),
        }
        Ok(None)
    }

    fn is_unaccounted(&self, id: &String) -> bool {
        !self.known.contains(id) && !self.operation.plan.is_about(id)
    }

    /// Whether no create's date is remembered, so that only the whole of the events can tell.
    fn is_undated(&self) -> bool {
        self.search.candidates.iter().all(|it| it.since == 0)
    }

    async fn find(&self, request: &Request) -> Result<Check<Findings>> {
        let mut findings =
            Findings { is_blind: self.search.candidates.is_empty(), ..Findings::default() };
        let mut may_be_stale = false;
        for candidate in &self.search.candidates {
            if candidate.id.is_some() {
                findings.found.push(candidate.clone());
                continue;
            }
            let Some(found) =
                self.stamped(request.with_token(&candidate.token), candidate.by_old).await?
            else {
                continue;
            };
            let is_own = |(_, stamp): &(Stamped, Stamp)| {
                !stamp.request.is_empty() && candidate.token.starts_with(&stamp.request)
            };
            let own: Vec<_> = found.into_iter().filter(is_own).map(|(it, _)| it).collect();
            may_be_stale |= own.is_empty();
            let before = findings.found.len();
            for made in own.into_iter().filter(|it| self.is_unaccounted(&it.id)) {
                let since =
                    if self.is_undated() { to_epoch(made.created_at) } else { candidate.since };
                findings.found.push(Candidate { id: Some(made.id), since, ..candidate.clone() });
            }
            if findings.found.len() == before {
                findings.fruitless.push(candidate.token.clone());
            }
        }
        if findings.is_blind || self.search.is_unsure {
            may_be_stale |= self.find_by_stamps(request, &mut findings).await?;
        }
        let confirmation = if may_be_stale { STALE_FOR } else { Duration::ZERO };
        Ok(Check::ready(findings).confirmed_for(confirmation))
    }

    /// Goes by the stamps alone. Returns whether a stale read could have hidden something.
    async fn find_by_stamps(&self, request: &Request, findings: &mut Findings) -> Result<bool> {
        let plan = &self.operation.plan;
        let is_delete = plan.action == Action::Delete;
        let replaced = if is_delete { String::new() } else { plan.replaced_digest() };
        let [old, wanted] = self.fingerprints.clone();
        let mut could_look = false;
        for (by_old, properties) in [(true, &old), (false, &wanted)] {
            let Some(found) = self.stamped(request.clone(), by_old).await? else { continue };
            could_look = true;
            for (resource, stamp) in found {
                let original = if plan.is_about(&resource.id) {
                    stamp.properties.without_all()
                } else if stamp.replaced_id == replaced && stamp.properties.describes(properties) {
                    let (token, since) = (stamp.request, to_epoch(resource.created_at));
                    let is_new =
                        findings.found.iter().all(|it| it.id.as_ref() != Some(&resource.id));
                    if findings.is_blind && is_new && self.is_unaccounted(&resource.id) {
                        findings.found.push(Candidate {
                            token,
                            id: Some(resource.id),
                            since,
                            is_certain: false,
                            by_old,
                        });
                    }
                    stamp.replaced_properties
                } else {
                    continue;
                };
                findings.keeps |= original.create_only == wanted.create_only
                    && old.create_only != wanted.create_only;
                findings.restores |= !is_delete && original == wanted && old != wanted;
            }
        }
        findings.keeps &= !is_delete;
        Ok(is_delete && could_look && findings.is_blind && findings.found.is_empty())
    }

    /// For each candidate, whether it is lost.
    async fn prove(&self, findings: &Findings) -> Result<Vec<bool>> {
        let (reply, candidates) = (&self.operation.reply, &findings.found);
        let floor = |it: &Candidate| if self.is_undated() { 0 } else { it.since };
        let oldest = candidates.iter().map(floor).min().unwrap_or_default();
        let patience =
            if candidates.iter().all(|it| it.is_certain) { BRIEF_TIMEOUT } else { STORE_TIMEOUT };
        let (events, is_whole) =
            stack_events::read(&*self.events, reply, oldest, Instant::now() + patience).await;
        let made_up = self.operation.plan.id.as_deref().filter(|id| reply.looks_made_up(id));
        let is_lost = |it: &Candidate| match was_held(&events, it, floor(it), made_up) {
            Some(true) => false,
            Some(false) if is_whole => true,
            _ if it.is_certain => true,
            _ => {
                tracing::warn!(
                    "nothing proves that CloudFormation never held what an earlier create made, so it stays"
                );
                false
            }
        };
        Ok(candidates.iter().map(is_lost).collect())
    }
}
