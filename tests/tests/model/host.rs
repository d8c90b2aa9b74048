//! The protocol's host, directly over the fake platform.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use futures_util::future::BoxFuture;
use serde_json::Value;
use stackhand::host::{
    Condition, CustomHost, EventPage, Refusals, Row, Slot, StackEvent, StackEvents, Table, Via,
    WakeUps,
};
use stackhand::{Code, Error, Result};
use stackhand_test::platform;

use crate::lambda::Process;
use crate::schedule::Call;
use crate::world::Answer;

/// Small, so that a proof needs several pages.
const EVENTS_A_PAGE: usize = 5;

impl CustomHost for Process {
    fn table(&self) -> Result<Option<Arc<dyn Table>>> {
        Ok(Some(Arc::new(self.clone())))
    }

    fn wake_ups(&self, _: Option<Via>) -> Result<Arc<dyn WakeUps>> {
        Ok(Arc::new(self.clone()))
    }

    fn stack_events(&self) -> Arc<dyn StackEvents> {
        Arc::new(self.clone())
    }

    fn refusals(&self) -> &Refusals {
        &self.refusals
    }

    fn allows_http(&self) -> bool {
        false
    }

    fn upload<'a>(&'a self, url: &'a str, body: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.call(Call::Upload, move |state| {
            let body: Value = serde_json::from_str(body).unwrap();
            let id = body["PhysicalResourceId"].as_str().unwrap().to_owned();
            self.log(
                state,
                format_args!("answers {} for {id}: {}", body["Status"], body["Reason"]),
            );
            assert_eq!(url, state.requests[self.request].url);
            let answer = Answer { succeeded: body["Status"] == "SUCCESS", id };
            state.check_answer(self.run, &answer);
            state.note_effect(self.run);
            state.requests[self.request].answer.get_or_insert(answer);
            self.world.answered.notify_waiters();
            Ok(())
        }))
    }
}

impl Table for Process {
    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<Row>>> {
        Box::pin(self.call(Call::GetItem, |state| {
            let row = state.platform.table.get(id).cloned();
            Ok(row.map(|it| Row { version: it.version, state: it.state, expires: it.expires }))
        }))
    }

    fn put<'a>(
        &'a self,
        id: &'a str,
        row: &'a Row,
        condition: Condition<'a>,
    ) -> BoxFuture<'a, Result<bool>> {
        Box::pin(self.call(Call::PutItem, move |state| {
            let own = platform::Condition::Version(&row.version);
            let any_of: &[_] = match condition {
                Condition::Any => &[],
                Condition::Absent => &[platform::Condition::Absent, own],
                Condition::Version(read) => &[platform::Condition::Version(read), own],
            };
            let Row { version, state: text, expires } = row.clone();
            let row = platform::Row { id: id.to_owned(), version, state: text, expires };
            passed(state.platform.table.put(row, any_of), platform::Refusal::CONDITION_FAILED)
        }))
    }
}

impl WakeUps for Process {
    fn via(&self) -> Via {
        Via::Rule
    }

    fn limit(&self) -> usize {
        8192
    }

    fn check_access<'a>(&'a self, slot: &'a Slot) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async {
            self.remove_input(&slot.probe()).await?;
            Ok(!self.delete_if_empty(slot).await?)
        })
    }

    fn list<'a>(&'a self, slot: &'a Slot) -> BoxFuture<'a, Result<Vec<String>>> {
        Box::pin(self.call(Call::ListTargets, |state| {
            let targets = state.platform.rules.targets(slot.name());
            Ok(targets.map(|it| it.values().cloned().collect()).unwrap_or_default())
        }))
    }

    fn create<'a>(&'a self, slot: &'a Slot, input: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let put_rule = self.call(Call::PutRule, |state| {
                state.rule_owners.insert(slot.name().to_owned(), self.request);
                let now = state.now();
                state.platform.rules.put_rule(slot.name(), now).map_err(invalid)
            });
            put_rule.await?;
            let missing = || Error::new(Code::ServiceInternalError, "The new rule is missing.");
            self.update(slot, input).await?.then_some(()).ok_or_else(missing)
        })
    }

    fn update<'a>(&'a self, slot: &'a Slot, input: &'a str) -> BoxFuture<'a, Result<bool>> {
        Box::pin(self.call(Call::PutTargets, |state| {
            self.world.stirred.notify_one();
            let put = state.platform.rules.put_target(slot.name(), &slot.id(), input);
            let (now, sent) = (state.elapsed(), &mut state.requests[self.request]);
            sent.armed_at = sent.armed_at.or(put.ok().map(|()| now));
            passed(put, platform::Refusal::NOT_FOUND)
        }))
    }

    fn remove_input<'a>(&'a self, slot: &'a Slot) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.call(Call::RemoveTargets, |state| {
            let removed = state.platform.rules.remove_target(slot.name(), &slot.id());
            passed(removed, platform::Refusal::NOT_FOUND).map(drop)
        }))
    }

    fn delete_if_empty<'a>(&'a self, slot: &'a Slot) -> BoxFuture<'a, Result<bool>> {
        Box::pin(self.call(Call::DeleteRule, |state| {
            Ok(state.platform.rules.delete_rule(slot.name()).is_ok())
        }))
    }
}

impl StackEvents for Process {
    fn page<'a>(
        &'a self,
        stack: &'a str,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, Result<EventPage>> {
        Box::pin(self.call(Call::StackEvents, move |state| {
            let events = state.platform.events.of(stack).unwrap();
            let end = token.map_or(events.len(), |it| it.parse().unwrap());
            let start = end.saturating_sub(EVENTS_A_PAGE);
            let page = events[start..end].iter().rev().cloned().map(|it| StackEvent {
                logical_id: it.logical_id,
                physical_id: it.physical_id,
                status: it.status,
                at: it.time.duration_since(UNIX_EPOCH).unwrap().as_secs(),
            });
            Ok((page.collect(), (start > 0).then(|| start.to_string())))
        }))
    }
}

/// `false` if the call met the `expected` refusal.
fn passed(result: Result<(), platform::Refusal>, expected: platform::Refusal) -> Result<bool> {
    match result {
        Err(refusal) if refusal == expected => Ok(false),
        other => other.map(|()| true).map_err(invalid),
    }
}

fn invalid(refusal: platform::Refusal) -> Error {
    Error::new(Code::InvalidRequest, refusal.message)
}
