//! A stack's events, which say whether CloudFormation took an answer.

use aws_sdk_cloudformation::Client;
use futures_util::future::BoxFuture;
use stackhand::Result;
use stackhand::host::{EventPage, StackEvent, StackEvents};

pub(crate) struct CloudFormation(pub(crate) Client);

impl StackEvents for CloudFormation {
    fn page<'a>(
        &'a self,
        stack: &'a str,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, Result<EventPage>> {
        Box::pin(async move {
            let describe = self.0.describe_stack_events().stack_name(stack);
            let page = describe.set_next_token(token.map(str::to_owned)).send().await?;
            let events = page.stack_events.into_iter().flatten().map(|event| StackEvent {
                logical_id: event.logical_resource_id.unwrap_or_default(),
                physical_id: event.physical_resource_id.unwrap_or_default(),
                status: event.resource_status.map(|it| it.to_string()).unwrap_or_default(),
                at: event.timestamp.and_then(|at| at.secs().try_into().ok()).unwrap_or_default(),
            });
            Ok((events.collect(), page.next_token))
        })
    }
}
