//! How CloudFormation drives a registry type or a hook: it invokes the function, and calls back for as
//! long as the answer says to.

use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use stackhand::host::Schema;
use stackhand::secs;
use tokio::time::{Instant, sleep};

use crate::Outcome;
use crate::cloud::FUNCTION_KEY;
use crate::lambda::Lambda;
use crate::platform::{Answer, call_back};

const MOST_CRASHES_IN_A_ROW: usize = 10;

pub(crate) struct Callbacks<'a> {
    pub(crate) lambda: &'a Lambda,
    pub(crate) schema: Option<&'a Schema>,
    /// What each event's `requestData` gains, and a stored request lacks.
    pub(crate) credentials: Vec<(&'static str, Value)>,
    /// How long CloudFormation waits for one invocation.
    pub(crate) patience: Duration,
    pub(crate) cancel_at: Option<Instant>,
}

impl Callbacks<'_> {
    /// `check` holds each answer to its protocol, and is told how many invocations there have been.
    pub(crate) async fn run(
        &self,
        mut request: Value,
        mut check: impl FnMut(&Value, usize),
    ) -> Outcome {
        let (began, mut outcome) = (Instant::now(), Outcome::default());
        loop {
            let body = self.answer_to(&request, &mut outcome.invocations).await;
            self.lambda.cloud.state().assert_no_leak(&body.to_string(), "the answer");
            check(&body, outcome.invocations);
            if let Some(delay) = call_back(&mut request, &body) {
                let context = body["callbackContext"].to_string().len();
                outcome.largest_context = outcome.largest_context.max(context);
                outcome.stored.push(request.clone());
                sleep(delay.max(secs(1))).await;
                if self.cancel_at.is_none() && began.elapsed() > secs(180) {
                    let idle_time = self.lambda.cloud.state().rehearsal.as_ref().map(|it| it());
                    sleep(idle_time.unwrap_or_default()).await;
                }
                if self.cancel_at.is_some_and(|at| at <= Instant::now()) {
                    (outcome.cancelled, outcome.answer.body) = (true, body);
                    break;
                }
            } else if body["nextToken"].is_string() {
                request["nextToken"] = body["nextToken"].clone();
            } else {
                let answer = Answer::of_progress(body, self.schema);
                outcome.answer = answer.unwrap_or_else(|fault| panic!("{fault}"));
                break;
            }
        }
        Outcome { elapsed: began.elapsed(), ..outcome }
    }

    /// Sends the same request again after a crash, or when a fault has lost the function's answer.
    async fn answer_to(&self, request: &Value, invocations: &mut usize) -> Value {
        let (mut event, Self { lambda, patience, .. }) = (request.clone(), self);
        for (name, value) in &self.credentials {
            event["requestData"][name] = value.clone();
        }
        for _ in 0..MOST_CRASHES_IN_A_ROW {
            let (began, first_call) = (Instant::now(), lambda.cloud.state().calls.len());
            *invocations += 1;
            if let Some(hook_context) = event.get_mut("requestContext") {
                hook_context["invocation"] = (*invocations).into();
            }
            let ended = lambda.invoke(&event.to_string()).await;
            assert!(began.elapsed() <= *patience, "an invocation took more than {patience:?}");
            let as_function = lambda.cloud.state().calls[first_call..]
                .iter()
                .any(|call| call.access_key == FUNCTION_KEY);
            assert!(
                self.credentials.is_empty() || !as_function,
                "a registry handler signed a call with the function's own credentials"
            );
            let is_lost = lambda.cloud.duplicate.notified().now_or_never().is_some();
            match ended {
                Some(Ok(answer)) if !is_lost => return answer,
                Some(Err(error)) => panic!("the invocation failed: {error}"),
                Some(Ok(_)) | None => sleep(secs(1)).await,
            }
        }
        panic!("the process died {MOST_CRASHES_IN_A_ROW} times in a row");
    }
}
