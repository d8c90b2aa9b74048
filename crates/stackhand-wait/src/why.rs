//! One look at a stack or a service, which changes nothing.

use std::time::Duration;

use aws_types::SdkConfig;
use stackhand::plain_text;
use stackhand_ecs::{Phase, ServiceRef};

use crate::address::service_path;
use crate::explain::failed_change_set;
use crate::inquiry::Inquiry;
use crate::policy::Policy;
use crate::reader::{ONE_LOOK, in_one_look};
use crate::stack::Selection;
use crate::{Error, Finding, Outcome, Verdict};

/// Asks what is wrong with a stack's latest operation, or with a service's latest deployment.
///
/// ```
/// use stackhand_wait::Why;
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let account = stackhand_sim::Ecs::new();
/// # account.add_cluster("main");
/// # account.script("web:1", [stackhand_sim::Fate::crash().log(["KeyError: 'DATABASE_URL'"])]);
/// # let config = account.config();
/// # let create = aws_sdk_ecs::Client::new(&config).create_service().cluster("main").service_name("web");
/// # create.task_definition("web:1").desired_count(2).send().await?;
/// # tokio::time::sleep(stackhand::mins(3)).await;
///
/// let report = Why::service("main", "web").log_lines(20).run(&config).await?;
/// assert!(report.has_problem());
/// let web = &report.findings()[0];
/// assert_eq!(web.problem().and_then(|problem| problem.exit_code()), Some(1));
/// assert_eq!(web.log_lines(), ["KeyError: 'DATABASE_URL'"]);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `run` is awaited"]
pub struct Why {
    selection: Selection,
    /// In place of a stack.
    service: Option<ServiceRef>,
    log_lines: usize,
}

impl Why {
    /// About the stack with this name or id, and the ECS services of its latest operation. If that has
    /// succeeded, about all of the stack's services.
    pub fn stack(stack: impl Into<String>) -> Self {
        Self { selection: Selection::latest(stack), service: None, log_lines: 0 }
    }

    /// About one ECS service. Each may be a name or an ARN.
    pub fn service(cluster: &str, service: &str) -> Self {
        let name = service.rsplit('/').next().unwrap_or(service);
        Self { service: Some(ServiceRef::new(cluster, name)), ..Self::stack("") }
    }

    /// About the ECS service with this ARN. `None` unless it is one that names its cluster.
    pub fn service_arn(arn: &str) -> Option<Self> {
        service_path(arn)?.split_once('/').map(|(cluster, name)| Self::service(cluster, name))
    }

    /// Shows this many lines of a container's or a function's log. The default is none, as logs can hold secrets.
    pub fn log_lines(mut self, count: usize) -> Self {
        self.log_lines = count;
        self
    }

    /// Looks once.
    ///
    /// # Errors
    ///
    /// When the stack or the service does not exist, or the stack cannot be read. Any other read that
    /// fails costs only its own part, and at worst makes it [`Verdict::Unverified`].
    pub async fn run(&self, config: &SdkConfig) -> Result<Outcome, Error> {
        self.run_with_progress(config, |_| {}).await
    }

    /// Like [`run`](Self::run), and passes `on_look` each service's finding as it is made. A service
    /// that takes several looks comes several times.
    ///
    /// # Errors
    ///
    /// As for `run`.
    pub async fn run_with_progress(
        &self,
        config: &SdkConfig,
        on_look: impl FnMut(&Finding),
    ) -> Result<Outcome, Error> {
        let policy =
            Policy { log_lines: self.log_lines, is_about_today: true, ..Policy::default() };
        let mut inquiry = Inquiry::new(config, &self.selection, &policy);
        let (time, mut unlisted) = (inquiry.services.now(), Ok(Vec::new()));
        if let Some(service) = &self.service {
            inquiry.services.add(service.clone());
        } else {
            in_one_look(inquiry.stack.refresh(&inquiry.reader)).await?;
            inquiry.read_nested(ONE_LOOK).await;
            let log = &inquiry.stack.log;
            let is_green = matches!(
                log.status(),
                Some("CREATE_COMPLETE" | "UPDATE_COMPLETE" | "IMPORT_COMPLETE")
            );
            let root = log.stack_id().filter(|_| is_green).map(str::to_owned);
            unlisted = inquiry.add_live_services(root.as_deref()).await;
        }
        inquiry.services.survey(on_look).await;
        let is_missing = inquiry.services.followers.iter().any(|it| it.misses > 0);
        if let Some(service) = self.service.as_ref().filter(|_| is_missing) {
            let (cluster, service) = (service.cluster().to_owned(), service.name().to_owned());
            return Err(Error::NoService { cluster, service });
        }
        let mut outcome = Outcome { time, ..conclude(inquiry).await };
        if outcome.verdict == Verdict::Succeeded && unlisted.as_ref().is_ok_and(|it| !it.is_empty())
        {
            outcome.verdict = Verdict::Unverified;
        }
        // Only the events are essential, so the verdict on the operation stands.
        let notes = unlisted.unwrap_or_else(|error| {
            vec![format!("Services that this operation left alone were not judged: {error}")]
        });
        outcome.notes.extend(notes.iter().map(|note| plain_text(note)));
        Ok(outcome)
    }
}

async fn conclude(mut inquiry: Inquiry) -> Outcome {
    let status = inquiry.stack.log.status().map(str::to_owned);
    let mut outcome = Outcome { status, ..inquiry.outcome(Verdict::Succeeded) };
    outcome.notes = inquiry.nested.troubles().iter().map(|note| plain_text(note)).collect();
    let is_late = !inquiry.nested.are_current();
    outcome.notes.extend(is_late.then(|| "Some nested stacks could not be read in time.".into()));
    inquiry.blame(&mut outcome);

    let (began, is_running) =
        (outcome.began(), outcome.began().is_some() && outcome.ended.is_none());
    let may_have_change_set = !is_running && outcome.status() != Some("DELETE_COMPLETE");
    if let Some(id) = inquiry.stack.log.stack_id().filter(|_| may_have_change_set) {
        let reads = inquiry.explainers.reads();
        // It is the latest thing that went wrong.
        outcome.causes.splice(..0, failed_change_set(&reads, id, began, &mut outcome.notes).await);
    }
    inquiry.explain(&mut outcome, Duration::MAX).await;

    let has_phase = |phase| outcome.findings.iter().any(|it| it.phase() == Some(phase));
    if inquiry.stack.has_failed()
        || outcome.failed_or_unfinished().iter().any(|it| it.has_failed())
        || !outcome.causes.is_empty()
        || has_phase(Phase::Failed)
    {
        outcome.verdict = Verdict::Failed;
        inquiry.add_ways_out(&mut outcome).await;
    } else if is_late || inquiry.is_blind() {
        outcome.verdict = Verdict::Unverified;
    } else if is_running || has_phase(Phase::Underway) {
        outcome.verdict = Verdict::TimedOut;
    }
    outcome
}
