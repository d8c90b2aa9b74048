//! Many services at once, in one account whose request rates are limited.

use std::time::Duration;

use aws_sdk_ecs::Client;
use ecs_service::EcsService;
use futures_util::future::join_all;
use stackhand::{mins, secs};
use stackhand_sim::{Call, Ecs, Quirk};
use stackhand_test::platform::RateLimit;
use stackhand_test::{Outcome, Protocol, Stack};
use tokio::time::{Instant, interval_at, sleep};

use crate::Result;
use crate::report::{self, median};
use crate::service::{CLUSTER, account, properties, succeeded};

const SERVICES: usize = 200;
/// EventBridge's limit on the calls that manage rules, which cannot be raised.
const RULE_CALLS_A_SECOND: u32 = 50;
/// The service that another caller keeps asking about.
const NEIGHBOUR: &str = "neighbour";
const HEADS: &[&str] = &[
    "Operation",
    "Alone, s",
    "Median, s",
    "Slowest, s",
    "ECS requests",
    "Throttled",
    "EventBridge requests",
    "Neighbour's successes",
];

/// One operation on every service, all begun at the same moment.
struct Wave {
    outcomes: Vec<Outcome>,
    /// The handlers' requests to ECS, with each retry.
    calls: Vec<Call>,
    /// Whether each of the neighbour's calls succeeded, after its retries.
    neighbour: Vec<bool>,
}

/// Fails unless every service succeeds.
pub(crate) async fn measure() -> Result<()> {
    report::heads(HEADS);
    for protocol in Protocol::all() {
        let (alone, crowd) = (lifecycle(protocol, 1).await?, lifecycle(protocol, SERVICES).await?);
        for ((name, alone), wave) in ["Create", "Update"].into_iter().zip(alone).zip(crowd) {
            let throttled =
                wave.calls.iter().filter(|it| it.error() == Some("ThrottlingException")).count();
            // Each call beyond those of a service alone is a retry, or a further wake-up's.
            let has_no_retries = (1..=SERVICES * alone.rule_calls()).contains(&wave.rule_calls());
            if throttled == 0 || has_no_retries {
                return Err("the rate limits were never reached".into());
            }
            let answered = wave.neighbour.iter().filter(|succeeded| **succeeded).count();
            let cells = [
                format!("{:.0}", median(alone.seconds())),
                format!("{:.0}", median(wave.seconds())),
                format!("{:.0}", wave.seconds().fold(0.0, f64::max)),
                wave.calls.len().to_string(),
                throttled.to_string(),
                wave.rule_calls().to_string(),
                format!("{answered} of {}", wave.neighbour.len()),
            ];
            report::row(&format!("{name}, {protocol:?}"), &cells);
        }
    }
    Ok(())
}

/// Creates the services, and then updates them.
async fn lifecycle(protocol: Protocol, services: usize) -> Result<[Wave; 2]> {
    let ecs = account().with(Quirk::RateLimits);
    let limit = RateLimit::per_second(RULE_CALLS_A_SECOND);
    let stack = |number| {
        let stack = Stack::new(protocol, EcsService::new, &ecs.config());
        stack.named("crowd", &format!("Web{number}")).rate_limit(limit.clone())
    };
    let (stacks, created) = Wave::run(&ecs, (0..services).map(stack).collect(), 1).await?;
    // The limits' buckets fill up again.
    sleep(mins(1)).await;
    let (_, updated) = Wave::run(&ecs, stacks, 2).await?;
    if ecs.deployments() > 2 * services {
        return Err(format!("{services} services took {} deployments", ecs.deployments()).into());
    }
    Ok([created, updated])
}

impl Wave {
    async fn run(ecs: &Ecs, stacks: Vec<Stack>, revision: u32) -> Result<(Vec<Stack>, Self)> {
        let earlier = ecs.calls().len();
        let deploy = |(number, mut stack): (usize, Stack)| {
            let mut properties = properties(revision, 2);
            properties["ServiceName"] = format!("web-{number}").into();
            // Tasks of their own, so that only the one that is due gets polled.
            tokio::spawn(async move {
                let outcome = match revision {
                    1 => stack.create(properties).await,
                    _ => stack.update(properties).await,
                };
                (stack, outcome)
            })
        };
        let mut deployments = join_all(stacks.into_iter().enumerate().map(deploy));

        // With the SDK's default retries, and each call on time whatever became of the last.
        let ask =
            Client::new(&ecs.config()).describe_services().cluster(CLUSTER).services(NEIGHBOUR);
        let mut seconds = interval_at(Instant::now() + Duration::from_millis(500), secs(1));
        let mut asked = Vec::new();
        let ended = loop {
            tokio::select! {
                biased;
                ended = &mut deployments => break ended,
                _ = seconds.tick() => asked.push(tokio::spawn(Box::pin(ask.clone().send()))),
            }
        };
        let (stacks, outcomes): (_, Vec<_>) =
            ended.into_iter().collect::<std::result::Result<_, _>>()?;
        let outcomes = outcomes.into_iter().map(succeeded).collect::<Result<_>>()?;
        let answers = join_all(asked).await;
        let neighbour = answers.iter().map(|answer| matches!(answer, Ok(Ok(_)))).collect();
        let calls = ecs.calls().into_iter().skip(earlier);
        let calls = calls.filter(|call| call.request()["services"][0] != NEIGHBOUR).collect();
        Ok((stacks, Self { outcomes, calls, neighbour }))
    }

    fn seconds(&self) -> impl Iterator<Item = f64> {
        self.outcomes.iter().map(|outcome| outcome.elapsed().as_secs_f64())
    }

    /// The requests to EventBridge, with each retry.
    fn rule_calls(&self) -> usize {
        let calls = self.outcomes.iter().flat_map(Outcome::calls);
        calls.filter(|call| call.starts_with("events:")).count()
    }
}
