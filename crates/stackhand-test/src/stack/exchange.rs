//! One request, from its sending to its outcome.

use std::sync::PoisonError;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use stackhand::secs;
use tokio::time::{Instant, sleep};

use super::Stack;
use crate::cloud::Awaited;
use crate::delivery::{Deliveries, Deployed};
use crate::platform::{StackEvent, TABLE};
use crate::protocol::context::{Action, Known};
use crate::protocol::stringified;
use crate::{Outcome, Protocol, custom, registry};

impl Stack {
    pub(super) async fn run(
        &mut self,
        action: Action,
        resource: &Known,
        previous: Option<&Known>,
    ) -> Outcome {
        self.context.requests += 1;
        let is_custom = self.context.protocol == Protocol::Custom
            && !matches!(action, Action::Read | Action::List);
        if is_custom {
            self.reach_new_second().await;
        }
        let start = self.begin();
        let can_cancel = matches!(action, Action::Create | Action::Update);
        let cancel_at = self.cancel_after.take_if(|_| can_cancel).map(|delay| start.0 + delay);
        let outcome = if is_custom {
            let request =
                custom::request(&self.context, action, resource, previous, self.cloud.now());
            self.sent.push(request.to_string());
            let made_up =
                || format!("{}-{}-1GZ3K9QX7TPLM", self.context.name, self.context.logical_id);
            let id = resource.id.clone().unwrap_or_else(made_up);
            let awaited = Awaited { request, id_if_cancelled: id.clone() };
            let (deployed, held_for) = (self.deployed(), std::mem::take(&mut self.held_for));
            let running = custom::run(&deployed, self.deliveries(), awaited, held_for, cancel_at);
            Box::pin(running).await.unwrap_or_else(|| Outcome {
                cancelled: true,
                id: Some(id),
                elapsed: start.0.elapsed(),
                ..Outcome::default()
            })
        } else {
            let request = registry::request(&self.context, action, resource, previous);
            Box::pin(registry::run(&self.context, &self.deployed(), request, cancel_at)).await
        };
        self.end(start, outcome)
    }

    /// A request's time counts whole seconds, and must be later than the last one's. Running
    /// invocations stand still meanwhile, so that the new request meets them where they were.
    async fn reach_new_second(&mut self) {
        let now = || self.cloud.now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let early_by = self.next_request_at.saturating_sub(now());
        if early_by > Duration::ZERO {
            sleep(early_by).await;
        }
        self.next_request_at = secs(now().as_secs() + 1);
    }

    pub(super) fn deployed(&self) -> Deployed {
        let (function, cloud) = (self.function.clone(), self.cloud.clone());
        let has_table = self.settings.table.as_deref() == Some(TABLE);
        Deployed { function, cloud, timeout: self.function_timeout, has_table }
    }

    pub(super) fn deliveries(&mut self) -> &mut Deliveries {
        self.deliveries.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn begin(&mut self) -> (Instant, usize) {
        assert!(
            is_clock_paused(),
            "waits would take real time: mark the test #[tokio::test(start_paused = true)]"
        );
        self.deliveries().invocations = 0;
        if let Some((id, time)) = self.imported.take() {
            self.record_event_at("CREATE_COMPLETE", &id, time);
        }
        (Instant::now(), self.cloud.state().calls.len())
    }

    pub(super) fn record_event_at(&self, status: &str, id: &str, time: SystemTime) {
        let event = StackEvent {
            logical_id: self.context.logical_id.clone(),
            resource_type: self.context.custom_type().to_owned(),
            physical_id: id.to_owned(),
            status: status.to_owned(),
            time,
        };
        self.cloud.state().platform.events.record(&self.context.stack_id(), event);
    }

    pub(super) fn end(&self, (began, first_call): (Instant, usize), outcome: Outcome) -> Outcome {
        let mut state = self.cloud.state();
        let logs = std::mem::take(&mut state.logs);
        assert!(
            !logs.iter().any(|line| state.is_leak(line)),
            "credentials or the response URL are in the log"
        );
        assert!(
            !state.is_leak(&outcome.answer.to_string()),
            "credentials or the response URL are in the answer"
        );
        Outcome {
            attributes: outcome
                .attributes
                .iter()
                .map(|(name, it)| (name.clone(), stringified(it)))
                .collect(),
            logs,
            provider_logs: std::mem::take(&mut state.provider_logs),
            progress: state
                .progress
                .drain(..)
                .map(|(at, message)| (at.saturating_duration_since(began), message))
                .collect(),
            calls: state.calls[first_call..].iter().map(crate::Call::name).collect(),
            ..outcome
        }
    }
}

/// Tokio does not say, but only a paused clock stands still while the system's moves.
fn is_clock_paused() -> bool {
    let (before, system) = (Instant::now(), std::time::Instant::now());
    while system.elapsed().is_zero() {}
    Instant::now() == before
}
