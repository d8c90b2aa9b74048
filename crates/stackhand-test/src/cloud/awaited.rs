//! The `Custom::` request that CloudFormation is waiting for, and the stack events about it.

use std::time::SystemTime;

use serde_json::Value;

use crate::platform::{StackEvent, StackEvents};

pub(crate) struct Awaited {
    pub(crate) request: Value,
    /// The id that the stack holds if it gets no answer.
    pub(crate) id_if_cancelled: String,
}

impl Awaited {
    /// `ending` is `IN_PROGRESS`, `COMPLETE` or `FAILED`.
    pub(super) fn record(
        &self,
        events: &mut StackEvents,
        ending: &str,
        id: &str,
        time: SystemTime,
    ) {
        let field = |name: &str| self.request[name].as_str().unwrap_or_default();
        let event = StackEvent {
            logical_id: field("LogicalResourceId").to_owned(),
            resource_type: field("ResourceType").to_owned(),
            physical_id: id.to_owned(),
            status: format!("{}_{ending}", field("RequestType").to_uppercase()),
            time,
        };
        events.record(field("StackId"), event);
    }
}
