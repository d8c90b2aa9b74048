//! Notices each operation that begins on a stack, for a caller that runs a deploy tool meanwhile.

use std::time::{Duration, SystemTime};

use aws_sdk_cloudformation::Client;
use aws_types::SdkConfig;
use stackhand::secs;
use stackhand_ecs::ServiceRef;
use tokio::time::{Instant, sleep};

use crate::address::service_path;
use crate::news::Announcer;
use crate::reader::Reader;
use crate::services::Services;
use crate::stack::{Selection, Stack};
use crate::wait::Strictness;
use crate::{Error, News, Report, Wait};

const MOST_STACKS: usize = 500;

/// Gives a [`Wait`] for each operation that begins on one stack, and for one that is running at first.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/failed_update.rs"));
/// use stackhand_wait::{Guard, Verdict, Wait};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), stackhand_wait::Error> {
/// # let (config, began) = (&account(), std::time::UNIX_EPOCH);
/// let mut guard = Guard::new(Wait::latest("shop").cancel_on_failure(), began);
/// while let Some(wait) = guard.next(config).await? {
///     assert_eq!(wait.follow(config, |_| {}).await?.verdict(), Verdict::Failed);
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Guard {
    wait: Wait,
    since: SystemTime,
    stack_id: Option<String>,
    /// The stack's at the last look.
    status: String,
}

impl Guard {
    /// For the operations from `since` on. `wait` names the stack, and says how to judge.
    pub fn new(wait: Wait, since: SystemTime) -> Self {
        Self { wait, since, stack_id: None, status: String::new() }
    }

    /// The stack's id, if it has existed at any look.
    pub fn stack_id(&self) -> Option<&str> {
        self.stack_id.as_deref()
    }

    /// If an earlier operation had left the stack unusable at the last look, a wait that says why.
    pub fn standing_failure(&self) -> Option<Wait> {
        let status = self.status.as_str();
        let is_stuck = status.ends_with("_FAILED")
            || status.starts_with("ROLLBACK_")
            || status == "UPDATE_ROLLBACK_IN_PROGRESS";
        is_stuck.then(|| self.wait.clone().timeout(Duration::ZERO)).map(|mut wait| {
            wait.strictness = Strictness::Lenient;
            wait
        })
    }

    /// Looks once, which takes one call while the stack is idle or does not exist.
    ///
    /// # Errors
    ///
    /// When the stack's events cannot be read.
    pub async fn next(&mut self, config: &SdkConfig) -> Result<Option<Wait>, Error> {
        let selection = Selection { since: Some(self.since), ..self.wait.selection.clone() };
        let mut stack = Stack::new(&selection).if_live();
        match stack.refresh(&Reader::new(&Client::new(config))).await {
            Err(Error::NoStack { .. }) => return Ok(None),
            read => read?,
        }
        let is_first = self.stack_id.is_none();
        self.stack_id = stack.id().map(str::to_owned);
        self.status = stack.status().unwrap_or_default().to_owned();
        let Some((id, began)) = stack.id().zip(stack.progress().began()) else {
            // The tool will wait for it. It may be someone else's, so it is never cancelled.
            let is_running = ["CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS"].contains(&&*self.status);
            let mut wait = self.wait.clone();
            wait.strictness = wait.strictness.min(Strictness::Strict);
            return Ok((is_first && is_running).then_some(wait));
        };
        self.since = began + Duration::from_millis(1);
        let selection = Selection { since: Some(began), ..Selection::latest(id.to_owned()) };
        let mut wait = self.wait.clone();
        wait.selection = selection;
        Ok(Some(wait))
    }

    /// Judges every ECS service that the stack has now, until one has failed or all are done and soaked.
    ///
    /// # Errors
    ///
    /// When the stack's resources cannot be listed.
    pub async fn judge_services(
        &self,
        config: &SdkConfig,
        on_news: impl FnMut(News<'_>),
    ) -> Result<Report, Error> {
        let (client, mut announcer) = (Client::new(config), Announcer::new(on_news));
        let (reader, mut services) =
            (Reader::new(&client), Services::new(config, self.wait.policy.clone()));
        let mut report = Report::new(services.ecs.now());
        let mut stacks = Vec::from_iter(self.stack_id.clone());
        for index in 0..MOST_STACKS {
            let Some(stack) = stacks.get(index) else { break };
            for (kind, id) in reader.resources(stack).await? {
                match service_path(&id).map(|path| path.split_once('/')) {
                    Some(Some((cluster, name))) => services.add(ServiceRef::new(cluster, name)),
                    Some(None) => report.notes.push(stackhand::plain_text(&format!(
                        "{id} names no cluster, so it was not judged."
                    ))),
                    None if kind == "AWS::CloudFormation::Stack" => stacks.push(id),
                    None => {}
                }
            }
        }
        let began = Instant::now();
        loop {
            services.round(Instant::now() + secs(10), |finding| announcer.finding(finding)).await;
            report.has_problem = services.followers.iter().any(|it| it.has_failed_for_certain());
            let is_judged = services.followers.iter().all(|it| it.due_at.is_none());
            if report.has_problem || is_judged || began.elapsed() >= self.wait.timeout {
                let is_read = services.followers.iter().all(|it| it.blindness.is_none());
                (report.is_conclusive, report.findings) =
                    (is_judged && is_read && report.notes.is_empty(), services.findings());
                return Ok(report);
            }
            sleep(secs(5)).await;
        }
    }
}
