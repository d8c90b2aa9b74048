//! CloudFormation, for one logical resource: what it sends, how long it waits, and what it undoes.

use std::sync::Arc;
use std::time::Duration;

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use serde_json::{Value, json};
use stackhand::secs;
use stackhand_test::platform::StackEvent;
use tokio::time::{sleep, timeout};

use crate::lambda;
use crate::schedule::{Deployment, MOST_REQUESTS};
use crate::widget::Widget;
use crate::world::{Answer, Sent, World};

const STACK: &str = "arn:aws:cloudformation:us-east-1:123456789012:stack/demo/1";
const LOGICAL_ID: &str = "Web";
const TYPE: &str = "Custom::Widget";
/// From an upload until CloudFormation acts on it. A cancellation may come between.
const ANSWER_LAG: Duration = secs(1);
/// Before a failed rollback or delete is tried again, by CloudFormation or by a person.
const RETRY_PAUSE: u64 = 180;
/// Enough to outlast every outage.
const MOST_TRIES: usize = 12;

struct Stack {
    world: Arc<World>,
    /// The physical id.
    held: Option<String>,
}

pub(crate) async fn deploy_all(world: Arc<World>) {
    world.lock().platform.events.add_stack(STACK);
    let mut stack = Stack { world: world.clone(), held: None };
    for deployment in &world.schedule.deployments {
        let (have, count) = {
            let state = world.lock();
            (stack.held.clone().map(|id| (state.kept[&id].clone(), id)), state.requests.len())
        };
        match (deployment, have) {
            _ if count >= MOST_REQUESTS || world.lock().violation.is_some() => break,
            (Deployment::Apply { want, is_undone }, None) => stack.create(want, *is_undone).await,
            (Deployment::Apply { want, is_undone }, Some((have, id))) if *want != have => {
                stack.update(&id, &have, want, *is_undone).await;
            }
            (Deployment::Remove, Some((have, id))) => stack.delete(&id, &have).await,
            (Deployment::Retain, Some((_, id))) => {
                stack.record("DELETE_SKIPPED", &id);
                stack.held = None;
            }
            _ => {}
        }
    }
    world.end_task();
}

impl Stack {
    async fn create(&mut self, want: &Widget, is_undone: bool) {
        match self.send("Create", "", want, None, true).await {
            Some(Answer { succeeded: true, id }) => {
                self.hold("CREATE_COMPLETE", &id, want);
                if is_undone {
                    self.delete(&id, want).await;
                }
            }
            Some(Answer { id, .. }) => {
                self.record("CREATE_FAILED", &id);
                self.delete(&id, want).await;
            }
            None => {
                self.record("CREATE_FAILED", "");
                let made_up =
                    format!("demo-{LOGICAL_ID}-MADEUP{}", self.world.lock().requests.len());
                self.delete(&made_up, want).await;
            }
        }
    }

    async fn update(&mut self, id: &str, have: &Widget, want: &Widget, is_undone: bool) {
        match self.send("Update", id, want, Some(have), true).await {
            Some(Answer { succeeded: true, id: new }) => {
                self.hold("UPDATE_COMPLETE", &new, want);
                match (new != id, is_undone) {
                    (false, false) => {}
                    (false, true) => self.roll_back(id, want, have).await,
                    (true, false) => self.delete(id, have).await,
                    // The original is still there, so only the clean-up is sent.
                    (true, true) => {
                        self.hold("UPDATE_COMPLETE", id, have);
                        self.delete(&new, want).await;
                    }
                }
            }
            Some(Answer { id: new, .. }) if new != id => {
                self.record("UPDATE_FAILED", &new);
                self.record("UPDATE_COMPLETE", id);
                self.delete(&new, want).await;
            }
            _ => {
                self.record("UPDATE_FAILED", id);
                self.roll_back(id, want, have).await;
            }
        }
    }

    async fn roll_back(&mut self, id: &str, from: &Widget, to: &Widget) {
        let Some(new) = self.insist("Update", id, to, Some(from)).await else { return };
        self.world.lock().check_rollback(id, &new);
        self.hold("UPDATE_COMPLETE", &new, to);
        if new != id {
            self.delete(id, from).await;
        }
    }

    async fn delete(&mut self, id: &str, last: &Widget) {
        self.world.lock().kept.remove(id);
        self.held.take_if(|held| held == id);
        self.insist("Delete", id, last, None).await;
        self.record("DELETE_COMPLETE", id);
    }

    /// Repeats a request that cannot be cancelled until it succeeds, and returns the answer's id.
    async fn insist(
        &self,
        kind: &'static str,
        id: &str,
        new: &Widget,
        old: Option<&Widget>,
    ) -> Option<String> {
        for _ in 0..MOST_TRIES {
            let answer = self.send(kind, id, new, old, false).await;
            if let Some(Answer { succeeded: true, id }) = answer {
                return Some(id);
            }
            self.record(&format!("{}_FAILED", kind.to_uppercase()), id);
            sleep(secs(RETRY_PAUSE)).await;
        }
        self.world.lock().fail(format!("the stack is stuck: no {kind} of {id} succeeds"));
        None
    }

    /// `None` if the request is cancelled or times out.
    async fn send(
        &self,
        kind: &'static str,
        id: &str,
        new: &Widget,
        old: Option<&Widget>,
        can_cancel: bool,
    ) -> Option<Answer> {
        let (world, index) = (&self.world, self.world.lock().requests.len());
        let fate = world.schedule.fates.get(index).cloned().unwrap_or_default();
        // A request is its URL, so one with an earlier one's id must have a later date.
        sleep(secs(fate.pause.max(fate.reuses_id.into()))).await;
        self.record(&format!("{}_IN_PROGRESS", kind.to_uppercase()), id);
        let event = {
            let mut state = world.lock();
            let earlier = state.requests.iter().rfind(|it| fate.reuses_id && it.kind == kind);
            let request_id = earlier.map_or(index, |it| it.request_id);
            let date = DateTime::from_secs(DateTime::from(state.now()).secs());
            let date = date.fmt(Format::DateTime).unwrap().replace(['-', ':'], "");
            let url = format!("https://s3.example/{request_id}?X-Amz-Date={date}");
            let mut event = json!({
                "RequestType": kind,
                "ResponseURL": url,
                "StackId": STACK,
                "RequestId": request_id.to_string(),
                "ResourceType": TYPE,
                "LogicalResourceId": LOGICAL_ID,
                "ResourceProperties": self.properties(new),
            });
            if !id.is_empty() {
                event["PhysicalResourceId"] = id.into();
            }
            if let Some(old) = old {
                event["OldResourceProperties"] = self.properties(old);
            }
            state.log(format_args!("CloudFormation sends #{index}: {kind} {id} {new:?}"));
            let (at, fate) = (state.elapsed(), fate.clone());
            state.requests.push(Sent { kind, request_id, url, at, fate, ..Sent::default() });
            event.to_string()
        };
        for delay in [&fate.queued_for].into_iter().chain(&fate.duplicate_after) {
            lambda::enqueue(world, index, event.clone(), secs(*delay));
        }

        let limit = world.schedule.service_timeout;
        let cancel_after = fate.cancel_after.filter(|after| can_cancel && *after < limit);
        let answered = async {
            while world.lock().requests[index].answer.is_none() {
                world.answered.notified().await;
            }
            sleep(ANSWER_LAG).await;
        };
        let patience = cancel_after.map_or(secs(limit) + ANSWER_LAG, secs);
        let is_answered = timeout(patience, answered).await.is_ok();
        let mut state = world.lock();
        state.requests[index].ended_at = Some(state.elapsed());
        match (is_answered, cancel_after) {
            (true, _) => {
                state.check_failure(index, secs(limit));
                return state.requests[index].answer.clone();
            }
            (false, Some(_)) => state.log(format_args!("CloudFormation cancels #{index}")),
            (false, None) => state.check_timeout(index, secs(limit)),
        }
        None
    }

    fn properties(&self, widget: &Widget) -> Value {
        let mut properties = json!({
            "ServiceTimeout": self.world.schedule.service_timeout.to_string(),
            "Zone": widget.zone.to_string(),
            "Kind": widget.kind.to_string(),
            "Version": widget.version.to_string(),
        });
        if let Some(name) = &widget.name {
            properties["Name"] = name.as_str().into();
        }
        properties
    }

    fn hold(&mut self, status: &str, id: &str, properties: &Widget) {
        self.record(status, id);
        self.held = Some(id.to_owned());
        self.world.lock().kept.insert(id.to_owned(), properties.clone());
    }

    fn record(&self, status: &str, id: &str) {
        let mut state = self.world.lock();
        let event = StackEvent::new([LOGICAL_ID, TYPE, id], status, state.now());
        state.platform.events.record(STACK, event);
    }
}
