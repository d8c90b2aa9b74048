//! A CloudFormation whose one stack is updating a plain `AWS::ECS::Service`, until it is cancelled
//! or the rollout has been complete for a while.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aws_sdk_ecs::primitives::{DateTime, DateTimeFormat};
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture};
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::http::StatusCode;
use aws_types::SdkConfig;
use stackhand::mins;
use stackhand_sim::Ecs;

use crate::Result;
use crate::service::{CLUSTER, NAME};
use crate::wire::intercepted;

pub(crate) const STACK: &str = "shop";
const STACK_ID: &str = "arn:aws:cloudformation:us-east-1:123456789012:stack/shop/1";
/// Long enough that a verdict during the soak still shows as a cancel.
const LINGERS: Duration = mins(2);

#[derive(Clone)]
pub(crate) struct PlainStack {
    ecs: Ecs,
    /// The timestamp of every event.
    began: String,
    cancelled_at: Arc<OnceLock<Duration>>,
}

impl PlainStack {
    /// The update begins now.
    pub(crate) fn updating(ecs: &Ecs) -> Result<Self> {
        let now = DateTime::from(ecs.config().time_source().unwrap_or_default().now());
        let began = now.fmt(DateTimeFormat::DateTime)?;
        Ok(Self { ecs: ecs.clone(), began, cancelled_at: Arc::default() })
    }

    /// On the simulator's clock.
    pub(crate) fn cancelled_at(&self) -> Option<Duration> {
        self.cancelled_at.get().copied()
    }

    /// Reaches both this and ECS.
    pub(crate) fn config(&self) -> Result<SdkConfig> {
        let (stack, ok) = (self.clone(), StatusCode::try_from(200)?);
        Ok(intercepted(&self.ecs, move |simulator, request| {
            if request.headers().contains_key("x-amz-target") {
                return simulator.call(request);
            }
            let form = String::from_utf8_lossy(request.body().bytes().unwrap_or_default());
            let action = form.split('&').find_map(|field| field.strip_prefix("Action="));
            let body = stack.answer(action.unwrap_or_default());
            HttpConnectorFuture::ready(Ok(HttpResponse::new(ok, body.into())))
        }))
    }

    fn answer(&self, action: &str) -> String {
        let result = match action {
            "CancelUpdateStack" => {
                self.cancelled_at.get_or_init(|| self.ecs.elapsed());
                String::new()
            }
            "DescribeStacks" => {
                let status = "UPDATE_IN_PROGRESS";
                let fields = [("StackId", STACK_ID), ("StackName", STACK), ("StackStatus", status)];
                element("Stacks", &member(&fields))
            }
            _ => element("StackEvents", &self.events()),
        };
        element(&format!("{action}Response"), &element(&format!("{action}Result"), &result))
    }

    /// Newest first. Only the time to the cancel is measured, so the rollback takes none.
    fn events(&self) -> String {
        let arn = format!("arn:aws:ecs:us-east-1:123456789012:service/{CLUSTER}/{NAME}");
        let stack = (STACK, STACK_ID, "AWS::CloudFormation::Stack");
        let all = [
            ("1", stack, "UPDATE_IN_PROGRESS"),
            ("2", ("Web", arn.as_str(), "AWS::ECS::Service"), "UPDATE_IN_PROGRESS"),
            ("3", stack, "UPDATE_ROLLBACK_IN_PROGRESS"),
            ("4", stack, "UPDATE_ROLLBACK_COMPLETE"),
        ];
        let is_over =
            self.ecs.completed_at(NAME).is_some_and(|at| at + LINGERS < self.ecs.elapsed());
        let past = match self.cancelled_at() {
            Some(_) => all.to_vec(),
            None if is_over => vec![all[0], all[1], ("3", stack, "UPDATE_COMPLETE")],
            None => all[..2].to_vec(),
        };
        let events = past.iter().rev().map(|&(id, (logical_id, physical_id, kind), status)| {
            member(&[
                ("EventId", id),
                ("StackId", STACK_ID),
                ("Timestamp", &self.began),
                ("LogicalResourceId", logical_id),
                ("PhysicalResourceId", physical_id),
                ("ResourceType", kind),
                ("ResourceStatus", status),
            ])
        });
        events.collect()
    }
}

fn element(name: &str, content: &str) -> String {
    format!("<{name}>{content}</{name}>")
}

fn member(fields: &[(&str, &str)]) -> String {
    element("member", &fields.iter().map(|(name, text)| element(name, text)).collect::<String>())
}
