//! How soon a bad update of a plain `AWS::ECS::Service` is stopped, and whether a good one is spared.

use std::iter::repeat_n;
use std::time::Duration;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::builders::DeploymentCircuitBreakerBuilder;
use aws_sdk_ecs::types::{DeploymentConfiguration, ThresholdConfiguration, ThresholdType};
use stackhand::mins;
use stackhand_sim::{Ecs, Fate, Placement};
use stackhand_wait::{Verdict, Wait};
use tokio::time::sleep;

use super::SHIFTS_MS;
use super::scenarios::REVISION;
use crate::Result;
use crate::plain_stack::{PlainStack, STACK};
use crate::report::{Part, Row, largest, median};
use crate::service::{CLUSTER, NAME, account, definition};

const HEADS: &[&str] = &[
    "A plain service's update, s",
    "Tasks",
    "Right one",
    "`wait --cancel`",
    "Default breaker",
    "No reset",
    "First failure",
];
const MISSING_IMAGE: &str = "Missing image";
/// How long each gets.
const PATIENCE: Duration = mins(30);
/// The breaker as it comes, and tuned in two ways.
const BREAKERS: [Breaker; 3] = [
    Breaker { resets: true, count: None },
    Breaker { resets: false, count: None },
    Breaker { resets: false, count: Some(1) },
];

struct Breaker {
    resets: bool,
    count: Option<i32>,
}

struct Update {
    name: &'static str,
    tasks: u8,
    is_good: bool,
    fates: Vec<Fate>,
    /// How long its tasks find no room.
    shortage: Duration,
}

fn updates(tasks: u8) -> Vec<Update> {
    let bad = |name, fate| Update {
        name,
        tasks,
        is_good: false,
        fates: vec![fate],
        shortage: Duration::ZERO,
    };
    let good = |name, first_round: Fate| Update {
        is_good: true,
        fates: repeat_n(first_round, tasks.into()).chain([Fate::healthy()]).collect(),
        ..bad(name, Fate::healthy())
    };
    vec![
        bad(MISSING_IMAGE, Fate::image_missing()),
        bad("Denied secret", Fate::secret_denied()),
        bad("Unreachable secret", Fate::secret_unreachable()),
        bad("Crash loop", Fate::crash()),
        bad("Late crash loop", Fate::late_crash()),
        bad("Unhealthy container", Fate::container_unhealthy()),
        bad("Unhealthy target", Fate::target_unhealthy(80)),
        good("Healthy", Fate::healthy()),
        good("One round crashes", Fate::crash()),
        good("One round is denied a secret", Fate::secret_denied()),
        good("One round is unhealthy", Fate::container_unhealthy()),
        good("One round loses Spot capacity", Fate::spot()),
        Update { shortage: mins(3), ..good("Room comes after 3 min", Fate::healthy()) },
    ]
}

/// For services of each of these numbers of tasks.
pub(crate) async fn measure(sizes: &[u8]) -> Result<Part> {
    let (mut details, mut image, mut others) = (Vec::new(), Vec::new(), Vec::new());
    let (mut good_runs, mut good_failed) = (0, 0);
    for update in sizes.iter().copied().flat_map(updates) {
        let mut ours = Vec::new();
        for shift in SHIFTS_MS.map(Duration::from_millis) {
            ours.push(update.failed_after(shift).await?);
        }
        let mut breakers = Vec::new();
        for breaker in &BREAKERS {
            breakers.push(update.rolled_back_after(breaker).await?);
        }
        let ours = if update.is_good {
            good_runs += ours.len();
            good_failed += ours.iter().filter(|after| after.is_finite()).count();
            ours.into_iter().fold(f64::INFINITY, f64::min)
        } else {
            let after = median(ours);
            let ratios = if update.name == MISSING_IMAGE { &mut image } else { &mut others };
            ratios.push(if after.is_finite() { after / breakers[0] } else { after });
            after
        };
        let right = if update.is_good { "success" } else { "failure" };
        let first = [update.name.to_owned(), update.tasks.to_string(), right.to_owned()];
        let times = [ours].into_iter().chain(breakers).map(|after| match after.is_finite() {
            true => format!("{after:.0}"),
            false => "never".to_owned(),
        });
        details.push(first.into_iter().chain(times).collect());
    }
    let ratio = |measure, ratios, target, most| {
        let worst = largest(ratios);
        let result = format!("at worst {worst:.2} times the default breaker's time");
        Row { measure, result, target, met: Some(worst <= most) }
    };
    let rows = vec![
        ratio("A missing image", image, "0.5 times", 0.5),
        ratio("Any other failure", others, "1 times", 1.0),
        Row {
            measure: "Good updates failed",
            result: format!("{good_failed} of {good_runs}"),
            target: "none",
            met: Some(good_failed == 0),
        },
    ];
    Ok(Part { rows, heads: HEADS, details })
}

/// Times are seconds from the start of the update, and infinite for what never happens.
impl Update {
    /// By a wait whose polls begin `shift` late. It cancels, unless the stack is complete by then.
    async fn failed_after(&self, shift: Duration) -> Result<f64> {
        let (ecs, began) = self.begin(None).await?;
        let stack = PlainStack::updating(&ecs);
        sleep(shift).await;
        let wait = Wait::latest(STACK).cancel_on_failure().timeout(PATIENCE);
        let outcome = Box::pin(wait.follow(&stack.config()?, |_| {})).await?;
        let failed_at = (outcome.verdict() == Verdict::Failed).then(|| ecs.elapsed());
        Ok(seconds(began, stack.cancelled_at().or(failed_at)))
    }

    async fn rolled_back_after(&self, breaker: &Breaker) -> Result<f64> {
        let (ecs, began) = self.begin(Some(breaker.configuration()?)).await?;
        sleep(PATIENCE).await;
        Ok(seconds(began, ecs.rollbacks().first().copied()))
    }

    async fn begin(&self, policy: Option<DeploymentConfiguration>) -> Result<(Ecs, Duration)> {
        let ecs = account();
        let client = Client::new(&ecs.config());
        let create = client.create_service().cluster(CLUSTER).service_name(NAME);
        let create = create.task_definition(definition(1)).desired_count(self.tasks.into());
        create.set_deployment_configuration(policy).send().await?;
        sleep(mins(2)).await;

        let began = ecs.elapsed();
        ecs.script(&definition(REVISION), self.fates.clone());
        ecs.block_placement(Placement::insufficient_memory().until(began + self.shortage));
        let update = client.update_service().cluster(CLUSTER).service(NAME);
        update.task_definition(definition(REVISION)).send().await?;
        Ok((ecs, began))
    }
}

impl Breaker {
    fn configuration(&self) -> Result<DeploymentConfiguration> {
        let counting = ThresholdConfiguration::builder().r#type(ThresholdType::Count);
        let threshold = self.count.map(|count| counting.value(count).build()).transpose()?;
        let breaker = DeploymentCircuitBreakerBuilder::default().enable(true).rollback(true);
        let breaker =
            breaker.reset_on_healthy_task(self.resets).set_threshold_configuration(threshold);
        Ok(DeploymentConfiguration::builder().deployment_circuit_breaker(breaker.build()).build())
    }
}

fn seconds(began: Duration, at: Option<Duration>) -> f64 {
    at.map_or(f64::INFINITY, |at| (at - began).as_secs_f64())
}
