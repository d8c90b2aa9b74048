//! A CloudFormation whose one stack is updating a plain `AWS::ECS::Service`, until it is cancelled
//! or the rollout is complete.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture};
use aws_types::SdkConfig;
use stackhand_sim::Ecs;
use stackhand_test::platform::xml::{self, element};
use stackhand_test::platform::{StackEvent, describe_stack_events, parse_request};
use stackhand_test::{Reply, intercept};

use crate::service::{CLUSTER, NAME};

pub(crate) const STACK: &str = "shop";
const STACK_ID: &str = "arn:aws:cloudformation:us-east-1:123456789012:stack/shop/1";

/// Its times are on the simulator's clock.
#[derive(Clone)]
pub(crate) struct PlainStack {
    ecs: Ecs,
    began: Duration,
    pub(crate) cancelled_at: Arc<OnceLock<Duration>>,
}

impl PlainStack {
    /// The update begins now.
    pub(crate) fn updating(ecs: &Ecs) -> Self {
        Self { ecs: ecs.clone(), began: ecs.elapsed(), cancelled_at: Arc::default() }
    }

    /// Reaches both this and ECS.
    pub(crate) fn config(&self) -> SdkConfig {
        let stack = self.clone();
        intercept(&self.ecs.config(), move |request, simulator| {
            if request.headers().contains_key("x-amz-target") {
                return simulator.call(request);
            }
            let form = String::from_utf8_lossy(request.body().bytes().unwrap_or_default());
            let body = stack.answer(parse_request(&form)["Action"].as_str().unwrap_or_default());
            HttpConnectorFuture::ready(Ok(Reply::raw(200, body).into_response()))
        })
    }

    fn answer(&self, action: &str) -> String {
        match action {
            "CancelUpdateStack" => {
                self.cancelled_at.get_or_init(|| self.ecs.elapsed());
                xml::result(action, "")
            }
            "DescribeStacks" => {
                let is_over = self.ecs.completed_at(NAME).is_some();
                let status = if is_over { "UPDATE_COMPLETE" } else { "UPDATE_IN_PROGRESS" };
                let fields = [("StackId", STACK_ID), ("StackName", STACK), ("StackStatus", status)];
                let fields = fields.map(|(name, text)| element(name, text)).concat();
                xml::result(action, &format!("<Stacks><member>{fields}</member></Stacks>"))
            }
            "DescribeStackEvents" => describe_stack_events(STACK_ID, &self.events(), None),
            _ => xml::result(action, ""),
        }
    }

    /// Only the time to the cancel is measured, so the rollback takes none.
    fn events(&self) -> Vec<StackEvent> {
        let epoch = self.ecs.config().time_source().unwrap_or_default().now() - self.ecs.elapsed();
        let arn = format!("arn:aws:ecs:us-east-1:123456789012:service/{CLUSTER}/{NAME}");
        let stack = |status, at| StackEvent::of_stack(STACK_ID, status, epoch + at);
        let web =
            |status, at| StackEvent::new(["Web", "AWS::ECS::Service", &arn], status, epoch + at);
        let mut events =
            vec![stack("UPDATE_IN_PROGRESS", self.began), web("UPDATE_IN_PROGRESS", self.began)];
        if let Some(&at) = self.cancelled_at.get() {
            events.push(stack("UPDATE_ROLLBACK_IN_PROGRESS", at));
            events.push(stack("UPDATE_ROLLBACK_COMPLETE", at));
        } else if let Some(at) = self.ecs.completed_at(NAME) {
            events.extend([web("UPDATE_COMPLETE", at), stack("UPDATE_COMPLETE", at)]);
        }
        events
    }
}
