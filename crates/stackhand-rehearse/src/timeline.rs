//! Collects one operation's events as they happen.

use std::time::Duration;

use stackhand_test::Outcome;

use crate::report::{Event, Operation, Refusal};
use crate::template::Resource;

/// How long a scenario may keep a handler waiting. A registry type can be told to wait for 36 hours,
/// and that much failing takes minutes to simulate.
pub(crate) const PATIENCE: Duration = stackhand::mins(65);

pub(crate) struct Timeline {
    stack: String,
    /// The sum of the handlers' times to their answers.
    clock: Duration,
    events: Vec<Event>,
}

impl Timeline {
    pub(crate) fn new(stack: &str) -> Self {
        Self { stack: stack.to_owned(), clock: Duration::ZERO, events: Vec::new() }
    }

    fn event(&self, name: &str, type_name: &str, status: &str) -> Event {
        Event {
            seconds: self.clock.as_secs(),
            logical_id: name.to_owned(),
            type_name: type_name.to_owned(),
            status: status.to_owned(),
            ..Event::default()
        }
    }

    pub(crate) fn stack(&mut self, status: &str, reason: Option<String>) {
        self.events.push(Event {
            reason,
            ..self.event(&self.stack, "AWS::CloudFormation::Stack", status)
        });
    }

    pub(crate) fn resource(&mut self, resource: &Resource, status: &str) {
        self.events.push(self.event(&resource.name, &resource.type_name, status));
    }

    /// Records that ECS refuses a resource at once. `verb` is `CREATE` or `UPDATE`.
    pub(crate) fn refused(&mut self, resource: &Resource, verb: &str, refusal: &Refusal) {
        self.resource(resource, &format!("{verb}_IN_PROGRESS"));
        self.events.push(Event {
            reason: Some(format!("ECS would refuse it: {}", refusal.reason)),
            location: Some(refusal.location.clone()),
            ..self.event(&resource.name, &resource.type_name, &format!("{verb}_FAILED"))
        });
    }

    /// Records a handler's work from start to answer. `verb` is `CREATE`, `UPDATE` or `DELETE`, and
    /// `locate` gives the place in the template that a failure's reason points to.
    pub(crate) async fn handler(
        &mut self,
        resource: &Resource,
        verb: &str,
        work: impl Future<Output = Outcome>,
        locate: impl FnOnce(&str) -> String,
    ) -> Outcome {
        let event = |timeline: &Self, ending: &str| {
            timeline.event(&resource.name, &resource.type_name, &format!("{verb}_{ending}"))
        };
        let start = event(self, "IN_PROGRESS");
        let began = self.clock;
        self.events.push(start.clone());
        let outcome = work.await;
        self.clock += outcome.elapsed();

        let mut progress: Vec<_> =
            outcome.progress().iter().filter(|(_, message)| !message.is_empty()).collect();
        progress.dedup_by_key(|(_, message)| message.clone());
        self.events.extend(progress.into_iter().map(|(after, message)| Event {
            seconds: (began + *after).as_secs(),
            progress: Some(message.clone()),
            ..start.clone()
        }));
        let reason = if outcome.was_cancelled() {
            Some(format!(
                "The rehearsal cancelled it after {} minutes. On AWS it would go on waiting, for \
                 up to StabilizationTimeoutSeconds.",
                PATIENCE.as_secs() / 60
            ))
        } else {
            (!outcome.succeeded()).then(|| outcome.reason().to_owned())
        };
        self.events.push(Event {
            location: reason.as_deref().map(locate),
            reason,
            context_bytes: Some(outcome.largest_context()).filter(|&bytes| bytes > 0),
            ..event(self, if outcome.succeeded() { "COMPLETE" } else { "FAILED" })
        });
        outcome
    }

    /// Ends the operation with the stack's last status.
    pub(crate) fn finish(
        &mut self,
        operation: &'static str,
        status: &str,
        reason: Option<String>,
    ) -> Operation {
        self.stack(status, reason);
        Operation {
            operation,
            status: status.to_owned(),
            succeeded: status
                .strip_suffix("_COMPLETE")
                .is_some_and(|verb| verb.eq_ignore_ascii_case(operation)),
            events: std::mem::take(&mut self.events),
        }
    }
}
