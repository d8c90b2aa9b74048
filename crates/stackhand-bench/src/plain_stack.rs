//! A CloudFormation whose one stack is updating a plain `AWS::ECS::Service`, until it is cancelled
//! or the rollout is complete.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use aws_sdk_ecs::primitives::{DateTime, DateTimeFormat};
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture};
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::http::StatusCode;
use aws_types::SdkConfig;
use stackhand_sim::Ecs;

use crate::Result;
use crate::service::{CLUSTER, NAME};
use crate::wire::intercepted;

pub(crate) const STACK: &str = "shop";
const STACK_ID: &str = "arn:aws:cloudformation:us-east-1:123456789012:stack/shop/1";

#[derive(Clone)]
pub(crate) struct PlainStack {
    ecs: Ecs,
    /// When the simulator's clock began.
    epoch: SystemTime,
    began: Duration,
    cancelled_at: Arc<OnceLock<Duration>>,
}

impl PlainStack {
    /// The update begins now.
    pub(crate) fn updating(ecs: &Ecs) -> Self {
        let (now, began) = (ecs.config().time_source().unwrap_or_default().now(), ecs.elapsed());
        Self { ecs: ecs.clone(), epoch: now - began, began, cancelled_at: Arc::default() }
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
                let is_over = self.ecs.completed_at(NAME).is_some();
                let status = if is_over { "UPDATE_COMPLETE" } else { "UPDATE_IN_PROGRESS" };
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
        let web = ("Web", arn.as_str(), "AWS::ECS::Service");
        let mut past = vec![
            (self.began, stack, "UPDATE_IN_PROGRESS"),
            (self.began, web, "UPDATE_IN_PROGRESS"),
        ];
        if let Some(at) = self.cancelled_at() {
            past.push((at, stack, "UPDATE_ROLLBACK_IN_PROGRESS"));
            past.push((at, stack, "UPDATE_ROLLBACK_COMPLETE"));
        } else if let Some(at) = self.ecs.completed_at(NAME) {
            past.extend([(at, web, "UPDATE_COMPLETE"), (at, stack, "UPDATE_COMPLETE")]);
        }
        let events = past.into_iter().enumerate().rev().map(|(id, (at, resource, status))| {
            let (logical_id, physical_id, kind) = resource;
            let time = DateTime::from(self.epoch + at).fmt(DateTimeFormat::DateTime);
            member(&[
                ("EventId", &id.to_string()),
                ("StackId", STACK_ID),
                ("Timestamp", &time.unwrap_or_default()),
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
