//! An example hook. It refuses an `AWS::ECS::Service` whose deployment circuit breaker is not enabled
//! with rollback, since a broken deployment of such a service can hold its stack for hours.

use serde::Deserialize;
use stackhand::hook::MaybeKnown::{Known, Unknown};
use stackhand::hook::{Finding, Hook, MaybeKnown, Severity, Target, TargetKind};
use stackhand::{Op, Result};

const REMEDY: &str = "Add `DeploymentCircuitBreaker: {Enable: true, Rollback: true}` under \
                      DeploymentConfiguration.";
const OTHER_CONTROLLER: &str = "The breaker needs the ECS deployment controller: change \
                                DeploymentController too, or filter this stack out of the hook.";
const NOT_KNOWN: &str = "the service's deployment circuit breaker is not known to roll back";
const GUIDE: &str =
    "https://docs.aws.amazon.com/AmazonECS/latest/developerguide/deployment-type-ecs.html";

/// A property that may be left out, or not be known yet.
type Property<T> = Option<MaybeKnown<T>>;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Service {
    deployment_configuration: Property<DeploymentConfiguration>,
    deployment_controller: Property<DeploymentController>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DeploymentConfiguration {
    deployment_circuit_breaker: Property<CircuitBreaker>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CircuitBreaker {
    enable: Property<bool>,
    rollback: Property<bool>,
}

#[derive(Deserialize)]
struct DeploymentController {
    #[serde(rename = "Type")]
    kind: Property<String>,
}

impl Service {
    /// What is wrong, or [`NOT_KNOWN`] if only a value that is not known may be.
    fn problem(&self) -> Option<&'static str> {
        let breaker = match &self.deployment_configuration {
            Some(Known(configuration)) => &configuration.deployment_circuit_breaker,
            Some(Unknown) => return Some(NOT_KNOWN),
            None => &None,
        };
        let is_off = |switch: Property<bool>| matches!(switch, None | Some(Known(false)));
        match breaker {
            None => Some("the service has no deployment circuit breaker"),
            Some(Known(breaker)) if is_off(breaker.enable) => {
                Some("the service's deployment circuit breaker is not enabled")
            }
            Some(Known(breaker)) if is_off(breaker.rollback) => {
                Some("the service's deployment circuit breaker does not roll back")
            }
            Some(Known(CircuitBreaker {
                enable: Some(Known(true)),
                rollback: Some(Known(true)),
            })) => None,
            Some(_) => Some(NOT_KNOWN),
        }
    }

    fn remedy(&self) -> String {
        match &self.deployment_controller {
            Some(Known(DeploymentController { kind: Some(Known(kind)) })) if kind != "ECS" => {
                format!("{REMEDY} {OTHER_CONTROLLER}")
            }
            _ => REMEDY.to_owned(),
        }
    }
}

/// The hook.
#[derive(Debug)]
pub struct RequireRollback;

impl Hook for RequireRollback {
    const SCHEMA: &'static str = include_str!("../example-ecs-requirerollback.json");

    async fn check(&self, _: Op, target: Target) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for change in target.changes().iter().filter(|it| it.type_name() == "AWS::ECS::Service") {
            let (problem, remedy) = match change.properties::<MaybeKnown<Service>>()? {
                None => continue,
                Some(Unknown) => (Some(NOT_KNOWN), REMEDY.to_owned()),
                Some(Known(service)) => (service.problem(), service.remedy()),
            };
            // What a change set does not know yet is judged later, with the resource itself.
            let can_wait = problem == Some(NOT_KNOWN) && target.kind() == TargetKind::ChangeSet;
            if let Some(problem) = problem.filter(|_| !can_wait) {
                let finding = Finding::new("RequireRollback", problem, remedy);
                findings.push(finding.about(change).severity(Severity::High).link(GUIDE));
            }
        }
        Ok(findings)
    }
}

#[cfg(test)]
mod tests;
