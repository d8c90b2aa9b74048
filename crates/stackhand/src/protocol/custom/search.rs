//! Gathers the proof that a resource is lost: this stack's request made it, and CloudFormation has
//! never held it. The first comes from the item or a stamp, and the second from the item or the events.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::host::{StackEvent, StackEvents};
use super::limits::{BRIEF_PATIENCE, LONGEST_SEARCH, MOST_EVENT_PAGES, TICK_PATIENCE};
use super::wire::{Action, Lost, Operation, Phase, Properties, Reply, Suspect};
use crate::engine::Handler;
use crate::retry::retry_until;
use crate::stamp::{Fingerprint, Stamp};
use crate::time::to_epoch;
use crate::{Check, Code, New, Op, Request, Result, Stamped};

pub(super) struct Searcher {
    pub(super) handler: Option<Arc<dyn Handler>>,
    pub(super) events: Arc<dyn StackEvents>,
    /// Of the old properties and of the new.
    pub(super) fingerprints: [Fingerprint; 2],
    /// The ids that the item accounts for, and their translations.
    pub(super) known: Vec<String>,
    pub(super) properties: Properties,
    pub(super) operation: Operation,
    pub(super) suspects: Vec<Suspect>,
    pub(super) is_unsure: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Findings {
    /// Each has its id. In the end, only those that are proven lost.
    found: Vec<Suspect>,
    /// The tokens of the creates that have made nothing.
    fruitless: Vec<String>,
    /// Whether the resource at hand has the wanted create-only properties, and whether it has all.
    keeps: bool,
    restores: bool,
    /// Whether nothing is remembered of the creates, so that only the whole of the events can tell.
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
        let look = op.stabilize("find lost resources", || self.look(&request));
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

    async fn look(&self, request: &Request) -> Result<Check<Findings>> {
        let mut findings = Findings { is_blind: self.suspects.is_empty(), ..Findings::default() };
        let mut may_be_stale = false;
        for suspect in &self.suspects {
            if suspect.id.is_some() {
                findings.found.push(suspect.clone());
                continue;
            }
            let Some(found) =
                self.stamped(request.with_token(&suspect.token), suspect.by_old).await?
            else {
                continue;
            };
            let is_own = |(_, stamp): &(Stamped, Stamp)| {
                !stamp.request.is_empty() && suspect.token.starts_with(&stamp.request)
            };
            let ids: Vec<_> =
                found.into_iter().filter(is_own).map(|(resource, _)| resource.id).collect();
            may_be_stale |= ids.is_empty();
            let before = findings.found.len();
            let ids = ids.into_iter().filter(|id| self.is_unaccounted(id));
            findings.found.extend(ids.map(|id| Suspect { id: Some(id), ..suspect.clone() }));
            if findings.found.len() == before {
                findings.fruitless.push(suspect.token.clone());
            }
        }
        if findings.is_blind || self.is_unsure {
            may_be_stale |= self.look_blindly(request, &mut findings).await?;
        }
        Ok(Check::ready(findings).confirmed_for(if may_be_stale {
            crate::STALE_FOR
        } else {
            Duration::ZERO
        }))
    }

    /// Goes by the stamps alone. Returns whether a stale read could have hidden something.
    async fn look_blindly(&self, request: &Request, findings: &mut Findings) -> Result<bool> {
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
                        findings.found.push(Suspect {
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
        let floor = |it: &Suspect| if findings.is_blind { 0 } else { it.since };
        let oldest = candidates.iter().map(floor).min().unwrap_or_default();
        let patience =
            if candidates.iter().all(|it| it.is_certain) { BRIEF_PATIENCE } else { TICK_PATIENCE };
        let (events, is_whole) =
            read_events(&*self.events, reply, oldest, Instant::now() + patience).await;
        let made_up = self.operation.plan.id.as_deref().filter(|id| reply.looks_made_up(id));
        let is_lost = |it: &Suspect| match was_held(&events, it, floor(it), made_up) {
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

/// A logical resource's events, newest first, and whether they reach back to the second `oldest`.
pub(super) async fn read_events(
    source: &dyn StackEvents,
    reply: &Reply,
    oldest: u64,
    until: Instant,
) -> (Vec<StackEvent>, bool) {
    let (mut events, mut token) = (Vec::new(), None);
    for _ in 0..MOST_EVENT_PAGES {
        let read = retry_until(until, || source.page(&reply.stack, token.as_deref())).await;
        let (page, next) = match read {
            Ok(page) => page,
            Err(error) => {
                tracing::warn!(code = %error.code(), aws_code = error.aws_code(), "cloudformation:DescribeStackEvents failed");
                break;
            }
        };
        let is_whole = next.is_none() || page.last().is_some_and(|event| event.at < oldest);
        events.extend(page.into_iter().filter(|event| event.logical_id == reply.logical));
        if is_whole {
            return (events, true);
        }
        token = next;
    }
    (events, false)
}

/// Whether CloudFormation has known a resource, by its logical id's events, newest first. Events can
/// lag, so "no" needs one, from `floor` on, that shows CloudFormation giving up.
fn was_held(
    events: &[StackEvent],
    suspect: &Suspect,
    floor: u64,
    made_up: Option<&str>,
) -> Option<bool> {
    let mut has_given_up = false;
    for event in events {
        if Some(&event.physical_id) == suspect.id.as_ref() {
            // An earlier resource of the same name is another one.
            let is_namesake = event.status == "DELETE_COMPLETE" && event.at <= suspect.since;
            return if is_namesake { has_given_up.then_some(false) } else { Some(true) };
        }
        let is_failure = matches!(event.status.as_str(), "CREATE_FAILED" | "UPDATE_FAILED");
        // A retry's own events bear the made-up id too, and its success may not show yet.
        let is_undoing =
            event.status.starts_with("DELETE") && Some(event.physical_id.as_str()) == made_up;
        has_given_up |= event.at >= floor && (is_failure || is_undoing);
    }
    has_given_up.then_some(false)
}
