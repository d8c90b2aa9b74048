//! Wake-ups as EventBridge Scheduler schedules, which have no tight quota.

use std::sync::OnceLock;

use aws_sdk_scheduler::Client;
use aws_sdk_scheduler::types::{FlexibleTimeWindow, FlexibleTimeWindowMode, Target};
use aws_types::SdkConfig;
use futures_util::future::{BoxFuture, try_join_all};
use stackhand::host::{Slot, Via, WakeUp, WakeUps};
use stackhand::{Code, Error, Result};

use crate::rules::found;

/// Documented as 256 KB, read in the smaller way.
const INPUT_LIMIT: usize = 256_000;
/// Wake-up format 2 kept a resource's requests in schedules with this many fixed names.
const MOST_SLOTS: usize = 5;
const EVERY_MINUTE: &str = "rate(1 minute)";

pub(crate) struct Schedules {
    client: Client,
    function_arn: String,
    /// From the function's settings, or else from the schedule of an operation begun under others.
    role: OnceLock<String>,
}

impl Schedules {
    pub(crate) fn new(aws: &SdkConfig, function_arn: String, role: Option<String>) -> Self {
        let role = role.map(OnceLock::from).unwrap_or_default();
        Self { client: Client::new(aws), function_arn, role }
    }

    /// The name of the schedule that holds `slot`. A shared slot may have any of several.
    async fn schedule_of(&self, slot: &Slot) -> Result<Option<String>> {
        let holds = |input: String| WakeUp::parse(&input).is_ok_and(|it| it.slot() == slot);
        for name in names(slot) {
            if !slot.is_shared() || self.get(name.clone()).await?.is_some_and(holds) {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    async fn get(&self, name: String) -> Result<Option<String>> {
        let get = self.client.get_schedule().name(name);
        let target = found("scheduler:GetSchedule", get.send().await)?.and_then(|it| it.target);
        let Some(target) = target else { return Ok(None) };
        self.role.get_or_init(|| target.role_arn);
        Ok(target.input)
    }

    /// `false` if the name is taken.
    async fn create_schedule(&self, name: &str, input: &str) -> Result<bool> {
        let (target, window) = self.target(input)?;
        let create = self.client.create_schedule().name(name).schedule_expression(EVERY_MINUTE);
        let created = create.target(target).flexible_time_window(window).send().await;
        let no_group = "scheduler:CreateSchedule found no default schedule group.";
        match found("scheduler:CreateSchedule", created) {
            Err(error) if error.aws_code() == Some("ConflictException") => Ok(false),
            created => created?.map(|_| true).ok_or_else(|| Error::new(Code::NotFound, no_group)),
        }
    }

    fn target(&self, input: &str) -> Result<(Target, FlexibleTimeWindow)> {
        let target = Target::builder()
            .arn(&self.function_arn)
            .set_role_arn(self.role.get().cloned())
            .input(input);
        Ok((
            target.build()?,
            FlexibleTimeWindow::builder().mode(FlexibleTimeWindowMode::Off).build()?,
        ))
    }
}

/// The names that a schedule for `slot` may have.
fn names(slot: &Slot) -> impl Iterator<Item = String> {
    let count = if slot.is_shared() { MOST_SLOTS } else { 1 };
    (0..count).map(|index| match index {
        0 => slot.name().to_owned(),
        _ => format!("{}-{index}", slot.name()),
    })
}

impl WakeUps for Schedules {
    fn via(&self) -> Via {
        Via::Schedule
    }

    fn limit(&self) -> usize {
        INPUT_LIMIT
    }

    fn list<'a>(&'a self, slot: &'a Slot) -> BoxFuture<'a, Result<Vec<String>>> {
        Box::pin(async move {
            let inputs = try_join_all(names(slot).map(|name| self.get(name))).await?;
            Ok(inputs.into_iter().flatten().collect())
        })
    }

    fn check_access<'a>(&'a self, slot: &'a Slot) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            // Calls on a schedule that never existed show the permissions, and change nothing.
            self.update(&slot.probe(), "{}").await?;
            self.remove_input(&slot.probe()).await.map(|()| true)
        })
    }

    fn create<'a>(&'a self, slot: &'a Slot, input: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let is_armed =
                self.create_schedule(slot.name(), input).await? || self.update(slot, input).await?;
            let removed = "scheduler:UpdateSchedule found the schedule removed.";
            is_armed.then_some(()).ok_or_else(|| Error::new(Code::ServiceInternalError, removed))
        })
    }

    fn update<'a>(&'a self, slot: &'a Slot, input: &'a str) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let Some(name) = self.schedule_of(slot).await? else { return Ok(false) };
            let (target, window) = self.target(input)?;
            let update = self.client.update_schedule().name(name).schedule_expression(EVERY_MINUTE);
            let updated = update.target(target).flexible_time_window(window).send().await;
            Ok(found("scheduler:UpdateSchedule", updated)?.is_some())
        })
    }

    fn remove_input<'a>(&'a self, slot: &'a Slot) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let Some(name) = self.schedule_of(slot).await? else { return Ok(()) };
            let deleted = self.client.delete_schedule().name(name).send().await;
            found("scheduler:DeleteSchedule", deleted).map(drop)
        })
    }

    fn delete_if_empty<'a>(&'a self, _: &'a Slot) -> BoxFuture<'a, Result<bool>> {
        // A schedule comes and goes together with its input.
        Box::pin(async { Ok(true) })
    }
}
