//! Every decision about a resource's requests, as a pure function of its item.
//!
//! - A request that has been answered or superseded is *over*: it changes and uploads nothing.
//! - Dates order the requests about one physical resource, and a later one supersedes an earlier.
//! - Only the holder of a request's lease acts for it, and only once nothing superseded is busy.
//!
//! An input may be applied twice, since the reply to a write can be lost.

use super::limits::{
    FEWEST_REQUESTS, HISTORY_LIFETIME, ITEM_LIFETIME, LEASE, MOST_REQUESTS, MOST_RESOURCES,
    URL_LIFETIME,
};
use super::wire::{
    Action, Candidate, Digests, Entry, Item, Kind, Lease, Operation, Origin, Phase, Plan, Previous,
    Reply, Resource, Search, Standing,
};

/// One invocation, at work on one request.
pub(super) struct Actor {
    pub(super) key: String,
    pub(super) holder: u32,
}

pub(super) enum Input<'a> {
    /// CloudFormation's request has come. `earlier` is what rules showed, if the item had no resource.
    Arrive { entry: &'a Entry, earlier: &'a Item },
    /// The actor would act. At the last moment it `overrules` leases, so as to answer.
    Claim { is_armed: bool, overrules: bool },
    /// The holder has come this far.
    Save { operation: &'a Operation, keeps_lease: bool },
    /// The answer has been uploaded, or no longer can be.
    Close,
    /// The stack's events show that CloudFormation no longer waits.
    Abandon,
}

/// What the actor does next.
pub(super) enum Effect {
    /// The request is over, and only its rule is left to remove.
    CleanUp,
    /// It waits for its turn.
    Wait,
    /// Another invocation has it, or will.
    Leave,
    /// It is the actor's to carry on.
    Work(Box<Operation>),
    /// It is superseded. The actor may finish the call under way, and must then let go.
    Stop,
}

/// `now` is in seconds since the epoch.
pub(super) fn next(mut item: Item, actor: &Actor, input: &Input<'_>, now: u64) -> (Item, Effect) {
    if let Input::Arrive { entry, earlier } = input {
        admit(&mut item, entry, earlier, now);
    }
    let index = item.requests.iter().position(|entry| entry.key == actor.key);
    let current = index.and_then(|index| Some((index, item.requests[index].operation.clone()?)));
    let effect = match (input, current) {
        (_, None) => Effect::CleanUp,
        (Input::Arrive { .. }, _) => Effect::Wait,
        (&Input::Claim { is_armed, overrules }, Some((index, mut operation))) => {
            operation.is_armed |= is_armed;
            claim(&mut item, index, operation, actor.holder, overrules, now)
        }
        (&Input::Save { operation, keeps_lease }, Some((index, stored))) => {
            if stored.lease.is_some_and(|lease| lease.holder == actor.holder) {
                let lease = keeps_lease.then(|| lease(actor.holder, now));
                save(&mut item, index, Operation { lease, ..operation.clone() }, now)
            } else {
                Effect::Leave
            }
        }
        (Input::Abandon, Some((index, _))) if item.requests[index].is_busy(now) => Effect::Leave,
        (Input::Close | Input::Abandon, Some((index, _))) => {
            item.requests[index].close();
            Effect::CleanUp
        }
    };
    close_abandoned(&mut item, now);
    let is_open = index.is_some_and(|index| item.requests[index].operation.is_some());
    (item, if is_open { effect } else { Effect::CleanUp })
}

/// The second from which the item is of no more use, if that is known.
pub(super) fn expiry(item: &Item, now: u64) -> Option<u64> {
    item.resources.is_empty().then(|| now + ITEM_LIFETIME.as_secs())
}

/// The requests that a later one has taken the place of.
pub(super) fn superseded(item: &Item) -> impl Iterator<Item = &Entry> {
    let indexes = (0..item.requests.len()).filter(|index| is_superseded(item, *index));
    indexes.map(|index| &item.requests[index])
}

fn is_superseded(item: &Item, index: usize) -> bool {
    let entry = &item.requests[index];
    let is_later = |(at, other): &(usize, &Entry)| {
        (other.date, other.kind, *at) > (entry.date, entry.kind, index)
    };
    let mut later = item.requests.iter().enumerate().filter(is_later);
    // A name can be used again, so a late Delete may name what a newer create has made.
    let is_outdated =
        |resource: &Resource| entry.kind == Kind::Delete && resource.date > entry.date;
    later.any(|(_, later)| overlaps(item, entry, later))
        || item.resource(entry.id.as_ref()).is_some_and(is_outdated)
}

/// Whether CloudFormation cannot be waiting for `earlier` once it has sent `later`.
fn overlaps(item: &Item, earlier: &Entry, later: &Entry) -> bool {
    let changes = |entry: &Entry| entry.kind < Kind::Delete;
    match later.id.as_ref() {
        _ if changes(earlier) && changes(later) => true,
        None => false,
        id if id == earlier.id.as_ref() => true,
        Some(id) if later.kind == Kind::Undo => match Reply::marked_token(id) {
            Some(token) => changes(earlier) && earlier.token.starts_with(token),
            None => earlier.kind == Kind::Create,
        },
        id => changes(earlier) && item.resource(id).is_some_and(|it| it.is_made_by(&earlier.token)),
    }
}

fn lease(holder: u32, now: u64) -> Lease {
    Lease { holder, until: now + LEASE.as_secs() }
}

/// Records a request, unless it is known or superseded.
fn admit(item: &mut Item, entry: &Entry, earlier: &Item, now: u64) {
    let (mut entry, mut admitted) = (entry.clone(), item.clone());
    let Some(mut operation) = entry.operation.take() else { return };
    if earlier.requests.iter().any(|foreign| item.entry(&foreign.key).is_none()) {
        let unknown = earlier.requests.iter().filter(|foreign| item.entry(&foreign.key).is_none());
        admitted.requests.extend(unknown.cloned());
        admitted.resources.extend(earlier.resources.iter().cloned());
    }
    let url = operation.reply.url_digest();
    let is_same =
        |it: &Entry| it.key == entry.key || it.foreign.as_ref().is_some_and(|it| it.url == url);
    if entry.date <= admitted.horizon || admitted.requests.iter().any(is_same) {
        return;
    }
    if admitted.requests.iter().any(|other| other.token == entry.token) {
        operation.reply.distinguish(&entry.key);
        entry.token = operation.reply.token();
    }

    let follows_create =
        admitted.requests.iter().any(|it| it.kind == Kind::Create && it.date <= entry.date);
    let looks_made_up = entry.id.as_ref().is_some_and(|id| operation.reply.looks_made_up(id));
    if let Some(resource) = admitted.resource_mut(entry.id.as_ref()) {
        (resource.standing, resource.date) = (Standing::Held, resource.date.max(entry.date));
        entry.kind = match entry.kind {
            Kind::Undo => Kind::Delete,
            Kind::Update if have_same_properties(&resource.digests, &entry.wanted) => Kind::Restore,
            kind => kind,
        };
    } else if looks_made_up && follows_create && entry.kind == Kind::Undo {
        operation.plan.is_void = true;
    } else if looks_made_up && follows_create {
        (operation.plan.action, operation.plan.id) = (Action::Create, None);
        (entry.kind, entry.id) = (Kind::Create, None);
    } else if entry.kind == Kind::Update {
        let digests = if operation.plan.restores { &entry.wanted } else { &entry.old };
        let held = Resource::new(entry.id.clone(), entry.date, Standing::Held);
        admitted.resources.push(Resource { digests: digests.clone(), is_assumed: true, ..held });
    }
    operation.enter(Phase::Queue);
    admitted.requests.push(Entry { operation: Some(operation), ..entry });
    if !is_superseded(&admitted, admitted.requests.len() - 1) {
        forget_oldest(&mut admitted, now);
        *item = admitted;
    }
}

fn have_same_properties(one: &Option<Digests>, other: &Option<Digests>) -> bool {
    one.as_ref().zip(other.as_ref()).is_some_and(|(one, other)| one.all == other.all)
}

fn forget_oldest(item: &mut Item, now: u64) {
    while item.requests.len() > FEWEST_REQUESTS {
        let closed = item.requests.iter().enumerate().filter(|(_, it)| it.operation.is_none());
        let Some((index, oldest)) = closed.min_by_key(|(_, it)| it.date) else { break };
        let may_come_again = oldest.date / 1000 + HISTORY_LIFETIME.as_secs() > now;
        if may_come_again && item.requests.len() <= MOST_REQUESTS {
            break;
        }
        item.horizon = item.horizon.max(oldest.date);
        item.requests.remove(index);
    }
    item.resources.sort_by_key(|resource| resource.date);
    item.resources.drain(..item.resources.len().saturating_sub(MOST_RESOURCES));
}

/// Ends the operations that nobody is at work on and that will never be resumed.
fn close_abandoned(item: &mut Item, now: u64) {
    for index in 0..item.requests.len() {
        let entry = &item.requests[index];
        let Some(operation) = entry.operation.as_ref().filter(|_| !entry.is_busy(now)) else {
            continue;
        };
        let url_expires = operation.journal.started_at.saturating_add(URL_LIFETIME.as_secs());
        if now > url_expires.max(operation.expires) || is_superseded(item, index) {
            item.requests[index].close();
        }
    }
}

fn claim(
    item: &mut Item,
    index: usize,
    mut operation: Operation,
    holder: u32,
    overrules: bool,
    now: u64,
) -> Effect {
    let is_anothers = operation.lease.as_ref().is_some_and(|lease| lease.holder != holder);
    if is_superseded(item, index) {
        // A claim whose reply was lost has the lease, which would hold up the later request.
        if !is_anothers {
            item.requests[index].close();
        }
        return Effect::Leave;
    }
    if is_anothers && item.requests[index].is_busy(now) && !overrules {
        return Effect::Leave;
    }
    if is_anothers {
        (operation.crashes, operation.has_died) = (operation.crashes.saturating_add(1), true);
        operation.has_acted |= operation.phase == Phase::Handle;
    }
    if operation.phase == Phase::Queue && operation.answer.is_none() && !overrules {
        if superseded(item).any(|entry| entry.is_busy(now)) {
            return Effect::Wait;
        }
        let phase = begin(item, &item.requests[index], &mut operation.plan);
        operation.enter(phase);
    }
    save(item, index, Operation { lease: Some(lease(holder, now)), ..operation }, now)
}

/// Revises a plan by what is known of its resource, and returns its first phase.
fn begin(item: &Item, entry: &Entry, plan: &mut Plan) -> Phase {
    let resource = item.resource(entry.id.as_ref());
    if let Some(resource) = resource {
        revise(plan, resource, entry);
    }
    let marked = entry.id.as_deref().and_then(Reply::marked_token);
    let replaced = if entry.kind == Kind::Undo { String::new() } else { plan.replaced_digest() };
    let candidate = |lost: &Resource| {
        let origin = lost.origin.as_ref()?;
        // A delete must get the resource's own properties, and only this request has any.
        let by_old = have_same_properties(&lost.digests, &entry.old)
            || (lost.digests.is_none() && plan.action != Action::Delete);
        let has_properties =
            by_old || lost.digests.is_none() || have_same_properties(&lost.digests, &entry.wanted);
        let is_undone = match marked {
            Some(token) => lost.is_made_by(token),
            None => entry.kind != Kind::Create && origin.replaces == replaced && has_properties,
        };
        (is_undone && lost.standing < Standing::Held && lost.date <= entry.date).then(|| {
            Candidate {
                token: origin.token.clone(),
                id: lost.id.clone(),
                since: origin.date / 1000,
                is_certain: lost.standing == Standing::Unreported,
                by_old,
            }
        })
    };
    let mut candidates: Vec<_> = item.resources.iter().filter_map(candidate).collect();
    let is_known =
        |token| item.requests.iter().any(|it| it.token.starts_with(token) && it.foreign.is_none());
    if let Some(token) = marked.filter(|token| candidates.is_empty() && !is_known(*token)) {
        let token = token.to_owned();
        // A marker alone is no proof: under a reused RequestId it also names the earlier create.
        candidates.push(Candidate { token, id: None, since: 0, is_certain: false, by_old: false });
    }
    let is_unsure = entry.kind == Kind::Update
        && plan.old_fingerprint.is_some()
        && !plan.restores
        && resource.is_none_or(|resource| resource.is_assumed);
    let may_follow_loss = is_unsure || (entry.kind == Kind::Undo && marked.is_none());
    if may_follow_loss || !candidates.is_empty() {
        Phase::Search(Search { candidates, is_unsure })
    } else {
        Phase::Handle
    }
}

/// The properties in force decide on a replacement, since a request's old ones may never have been.
fn revise(plan: &mut Plan, resource: &Resource, entry: &Entry) {
    let Some((in_force, wanted)) = resource.digests.as_ref().zip(entry.wanted.as_ref()) else {
        return;
    };
    // Properties that never took effect may name a stranger's resource.
    let sent = entry.old.iter().chain([wanted]).find(|digests| digests.all == in_force.all);
    plan.alias = in_force.alias.clone().or_else(|| sent?.alias.clone());
    if plan.action == Action::Delete {
        return;
    }
    plan.restores = false;
    if in_force.all == wanted.all {
        plan.restore();
        match resource.touched_by {
            None if !resource.is_assumed => plan.previous = Previous::Wanted,
            // The old properties have had some effect, but no update may get their create-only ones.
            Some(_) if plan.previous == Previous::Wanted => plan.previous = Previous::Unknown,
            _ => {}
        }
    } else if in_force.schema == wanted.schema && in_force.create_only != wanted.create_only {
        plan.action = Action::Create;
    } else if in_force.schema == wanted.schema {
        plan.keep_resource();
        plan.may_replace = Some(in_force.conditional != wanted.conditional);
    }
    if resource.origin.as_ref().is_some_and(|origin| origin.failed) {
        plan.may_replace = Some(true);
    }
}

/// Stores an operation, and what it shows of the resources.
fn save(item: &mut Item, index: usize, operation: Operation, now: u64) -> Effect {
    let is_superseded = is_superseded(item, index);
    if operation.phase == Phase::Handle {
        let entry = item.requests[index].clone();
        let is_cleared = |it: &Resource| operation.cleared.iter().any(|token| it.is_made_by(token));
        item.resources.retain(|resource| !is_cleared(resource));
        let succeeded = operation.answer.as_ref().is_some_and(|it| it.succeeded);
        let is_in_place = entry.id.is_some() && operation.made_id() == entry.id.as_ref();
        match operation.plan.action {
            // A replacement that has come upon the resource itself has changed it as an update would.
            Action::Create if is_in_place && !succeeded => {
                item.resources.retain(|it| it.id.is_some() || !it.is_made_by(&entry.token));
                record_update(item, &entry, &operation);
            }
            Action::Create => record_create(item, &entry, &operation, is_superseded, now),
            Action::Update => record_update(item, &entry, &operation),
            Action::Delete if succeeded => {
                item.resources.retain(|it| it.id != entry.id || it.date > entry.date);
            }
            Action::Delete => {}
        }
    }
    let effect = match operation.lease {
        _ if is_superseded => Effect::Stop,
        Some(_) => Effect::Work(Box::new(operation.clone())),
        None => Effect::Leave,
    };
    item.requests[index].operation = Some(operation);
    effect
}

fn record_create(
    item: &mut Item,
    entry: &Entry,
    operation: &Operation,
    is_superseded: bool,
    now: u64,
) {
    let id = operation.made_id();
    let own = item.resources.extract_if(.., |resource| resource.is_made_by(&entry.token)).last();
    if let Some(replaced) = item.resource_mut(entry.id.as_ref()).filter(|_| !operation.has_acted) {
        replaced.touched_by.take_if(|token| *token == entry.token);
    }
    // A create may converge on a resource that exists. If CloudFormation can know it, it is not ours.
    item.resources
        .retain(|it| id.is_none() || it.id.as_ref() != id || it.standing > Standing::Unreported);
    if item.resource(id).is_none() {
        if id.is_none() && operation.answer.is_some() && !operation.has_acted {
            return;
        }
        let replaces = operation.plan.replaced_digest();
        let mut made = own.unwrap_or_else(|| Resource {
            digests: entry.wanted.clone().map(|digests| Digests { alias: None, ..digests }),
            origin: Some(Origin::new(entry.token.clone(), entry.date, replaces)),
            ..Resource::new(None, entry.date, Standing::Unreported)
        });
        made.id = id.cloned();
        if let Some(origin) = made.origin.as_mut().filter(|_| id.is_some()) {
            origin.identified_at.get_or_insert(now);
        }
        item.resources.push(made);
    }
    let Some(resource) = item.resource_mut(id) else { return };
    resource.date = resource.date.max(entry.date);
    let is_own = resource.is_made_by(&entry.token);
    if let Some(origin) = resource.origin.as_mut().filter(|_| !is_own) {
        origin.identified_at = Some(now);
    }
    let Some(answer) = &operation.answer else { return };
    if !is_superseded {
        resource.standing = resource.standing.max(Standing::Reported);
    }
    if let Some(origin) = &mut resource.origin {
        origin.failed = !answer.succeeded;
    }
    if answer.succeeded {
        put_in_force(resource, entry, operation);
    }
}

fn record_update(item: &mut Item, entry: &Entry, operation: &Operation) {
    let Some(resource) = item.resource_mut(entry.id.as_ref()) else { return };
    match &operation.answer {
        Some(answer) if answer.succeeded => {
            put_in_force(resource, entry, operation);
            resource.origin.iter_mut().for_each(|origin| origin.failed = false);
        }
        Some(_) if !operation.has_acted => {
            resource.touched_by.take_if(|token| *token == entry.token);
        }
        _ => drop(resource.touched_by.get_or_insert_with(|| entry.token.clone())),
    }
}

fn put_in_force(resource: &mut Resource, entry: &Entry, operation: &Operation) {
    let alias = operation.plan.alias.clone().filter(|_| resource.id == entry.id);
    resource.digests = entry.wanted.clone().map(|digests| Digests { alias, ..digests });
    (resource.is_assumed, resource.touched_by) = (false, None);
}
