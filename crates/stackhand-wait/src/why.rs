//! One look at a stack or a service, which changes nothing.

use aws_sdk_cloudformation::Client;
use aws_types::SdkConfig;
use stackhand_ecs::ServiceRef;
use tokio::time::timeout;

use crate::address::service_path;
use crate::explain::validation::failed_change_set;
use crate::explain::{Explainers, cases};
use crate::nested::NestedStacks;
use crate::policy::Policy;
use crate::polling::ONE_LOOK;
use crate::reader::Reader;
use crate::services::Services;
use crate::stack::{Selection, Stack};
use crate::way_out::ways_out;
use crate::{Error, Finding, Report};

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
    question: Question,
    log_lines: usize,
}

#[derive(Clone, Debug)]
enum Question {
    Stack(Selection),
    Service(ServiceRef),
}

impl Why {
    /// About the stack with this name or id, and the ECS services of its latest operation.
    pub fn stack(stack: impl Into<String>) -> Self {
        Self { question: Question::Stack(Selection::latest(stack.into())), log_lines: 0 }
    }

    /// About one ECS service. Each may be a name or an ARN.
    pub fn service(cluster: &str, service: &str) -> Self {
        let name = service.rsplit('/').next().unwrap_or(service);
        Self { question: Question::Service(ServiceRef::new(cluster, name)), log_lines: 0 }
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
    /// fails costs only its own part: see [`Report::is_conclusive`].
    pub async fn run(&self, config: &SdkConfig) -> Result<Report, Error> {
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
    ) -> Result<Report, Error> {
        let policy =
            Policy { log_lines: self.log_lines, is_about_today: true, ..Policy::default() };
        let mut services = Services::new(config, policy);
        let mut report = Report::new(services.ecs.now());
        match &self.question {
            Question::Stack(selection) => {
                let (client, explainers) =
                    (Client::new(config), Explainers::new(config, self.log_lines));
                look_at_stack(&client, selection, explainers, &mut services, &mut report, on_look)
                    .await?;
            }
            Question::Service(service) => {
                services.add(service.clone());
                services.survey(on_look).await;
                if services.followers.iter().any(|it| it.misses > 0) {
                    let (cluster, service) =
                        (service.cluster().to_owned(), service.name().to_owned());
                    return Err(Error::NoService { cluster, service });
                }
            }
        }
        report.findings = services.findings();
        report.has_problem |= report.findings.iter().any(|finding| finding.has_failed());
        report.is_conclusive &= services.followers.iter().all(|it| it.blindness.is_none());
        Ok(report)
    }
}

async fn look_at_stack(
    client: &Client,
    selection: &Selection,
    mut explainers: Explainers,
    services: &mut Services,
    report: &mut Report,
    on_look: impl FnMut(&Finding),
) -> Result<(), Error> {
    let (reader, mut stack) = (Reader::new(client), Stack::new(selection));
    let message = format!("CloudFormation was throttled or silent for {} s", ONE_LOOK.as_secs());
    let silence = |_| Error::Aws { code: None, message };
    timeout(ONE_LOOK, stack.refresh(&reader)).await.map_err(silence)??;

    let (progress, mut nested) = (stack.progress(), NestedStacks::default());
    let is_late = timeout(ONE_LOOK, nested.refresh(&reader, &progress)).await.is_err();
    report.notes = nested.troubles().iter().map(|note| stackhand::plain_text(note)).collect();
    report
        .notes
        .extend(is_late.then(|| "Some nested stacks could not be read in time.".to_owned()));
    report.is_conclusive = report.notes.is_empty();

    let activities = nested.activities(&progress);
    services.update(&activities);
    services.survey(on_look).await;

    let notable =
        activities.iter().filter(|it| it.is_unfinished() || (it.has_failed() && !it.is_retried));
    report.activities = notable.cloned().collect();
    report.has_problem = stack.has_failed() || report.activities.iter().any(|it| it.has_failed());
    if report.has_problem {
        report.causes = nested.causes(&progress, &activities);
    }
    services.explain(&mut report.causes);
    let (id, status) = (stack.id().unwrap_or_default(), stack.status().unwrap_or_default());
    if progress.began().is_none() || (progress.verdict.is_some() && status != "DELETE_COMPLETE") {
        let change_set =
            failed_change_set(&explainers, id, progress.began(), &mut report.notes).await;
        // It is the latest thing that went wrong.
        report.causes.splice(..0, change_set);
    }
    let cases = cases(&activities, &report.causes);
    explainers.refresh(&cases).await;
    report.explanations = explainers.apply(&cases, &mut report.causes);
    report.has_problem |= !report.causes.is_empty();
    if report.has_problem {
        report.ways_out = ways_out(&reader, id, status, &report.causes).await;
    }
    report.stack_id = stack.id().map(str::to_owned);
    report.status = stack.status().map(str::to_owned);
    report.operation = stack.operation();
    report.began = progress.began();
    report.ended =
        progress.events.last().filter(|_| progress.verdict.is_some()).map(|last| last.time);
    Ok(())
}
