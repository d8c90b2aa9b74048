//! A scripted stack whose services run on the simulated ECS.

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::{DeploymentCircuitBreaker, DeploymentConfiguration};
use aws_types::SdkConfig;
use stackhand::secs;
use stackhand_sim::{Ecs, Fate};
use stackhand_wait::{Error, Guard, News, Outcome, Wait, Why};

use crate::cloud::Cloud;

pub(crate) const UPDATING: &str = "0 shop UPDATE_IN_PROGRESS\n0 shop.web UPDATE_IN_PROGRESS\n";
pub(crate) const BREAKER: &str = "ECS Deployment Circuit Breaker was triggered";

pub(crate) struct Account {
    pub(crate) ecs: Ecs,
    pub(crate) cloud: Cloud,
    pub(crate) config: SdkConfig,
}

pub(crate) fn crash() -> Fate {
    Fate::crash().log(["starting", "KeyError: 'DATABASE_URL'"])
}

/// An account in which each service has run two tasks of `web:1` for two minutes.
pub(crate) async fn running(names: &[&str], has_breaker: bool) -> Ecs {
    let ecs = Ecs::new();
    ecs.add_cluster("main");
    let breaker = DeploymentCircuitBreaker::builder().enable(has_breaker).rollback(has_breaker);
    let settings =
        DeploymentConfiguration::builder().deployment_circuit_breaker(breaker.build()).build();
    for name in names {
        let create =
            Client::new(&ecs.config()).create_service().cluster("main").service_name(*name);
        let create = create.task_definition("web:1").desired_count(2);
        create.deployment_configuration(settings.clone()).send().await.unwrap();
    }
    pass(120).await;
    ecs
}

pub(crate) async fn pass(seconds: u64) {
    tokio::time::sleep(secs(seconds)).await;
}

impl Account {
    pub(crate) fn new(ecs: Ecs, mut cloud: Cloud) -> Self {
        Self { config: cloud.beside(&ecs), ecs, cloud }
    }

    /// `web` is updated to `web:2`, whose tasks meet these fates, at second 0.
    pub(crate) async fn updating(cloud: Cloud, fates: impl IntoIterator<Item = Fate>) -> Self {
        let account = Self::new(running(&["web"], false).await, cloud);
        account.ecs.script("web:2", fates);
        account.deploy("web", "web:2").await;
        account
    }

    pub(crate) fn deploy(&self, name: &str, definition: &str) -> impl Future<Output = ()> + use<> {
        let update = Client::new(&self.ecs.config()).update_service().cluster("main").service(name);
        let update = update.task_definition(definition);
        async { drop(update.send().await.unwrap()) }
    }

    pub(crate) fn deploy_after(&self, seconds: u64, definition: &str) {
        let deploy = self.deploy("web", definition);
        tokio::spawn(async move {
            pass(seconds).await;
            deploy.await;
        });
    }

    pub(crate) async fn follow(&self, wait: Wait) -> Result<Outcome, Error> {
        wait.log_lines(1).follow(&self.config, |_| {}).await
    }

    /// The news of a wait but for the stack's events, each with its second.
    pub(crate) async fn news(&self, wait: Wait) -> Vec<(i64, String)> {
        let mut told = Vec::new();
        let on_news = |news: News<'_>| {
            let text = match news {
                News::Progress(finding) => finding.progress().to_owned(),
                News::Diagnosis(it) => format!("{} {:?}", it.problem().unwrap(), it.log_lines()),
                News::Heartbeat(unfinished) => format!("heartbeat: {}", unfinished[0].path()),
                News::Note(note) => note.to_owned(),
                _ => return,
            };
            told.push((self.cloud.now(), text));
        };
        drop(wait.log_lines(1).follow(&self.config, on_news).await.unwrap());
        told
    }

    /// Guards `shop` for a job that began at the second `since`.
    pub(crate) fn guard(&self, since: i64) -> Guard {
        let wait = Wait::latest("shop").cancel_on_failure();
        Guard::new(wait, &self.config, self.cloud.time(since).try_into().unwrap())
    }

    /// Judges the services of `shop`, which must have had no operation since the second `since`.
    pub(crate) async fn judge_idle(&self, since: i64) -> Outcome {
        let mut guard = self.guard(since);
        assert!(guard.look().await.unwrap().is_empty());
        guard.judge_services(&[], |_| {}).await.unwrap()
    }

    pub(crate) async fn why(&self, why: Why) -> Result<Outcome, Error> {
        why.log_lines(1).run(&self.config).await
    }
}

#[track_caller]
pub(crate) fn assert_says(text: impl ToString, fragments: &[&str]) {
    let text = text.to_string();
    assert!(fragments.iter().all(|fragment| text.contains(fragment)), "{fragments:?} in: {text}");
}
