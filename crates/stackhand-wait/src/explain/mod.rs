//! Explains each failed or unfinished resource by its kind. An explainer is one file: what it matches,
//! what it reads, and what it concludes. A read that fails costs only its own part.

mod certificate;
mod custom;
mod export;
mod holders;
mod invocations;
mod reads;
mod reasons;
mod signal;
mod slow;
mod trail;
mod validation;

use std::collections::{BTreeSet, HashMap};

use aws_types::SdkConfig;
use futures_util::{StreamExt, stream};
use serde_json::Value;
use stackhand::{mins, secs};
use tokio::time::{Instant, timeout};

use self::reads::Reads;
pub(crate) use self::validation::failed_change_set;
use crate::cause::{add_causes, blames_no_resource};
use crate::{Activity, Cause, Explanation};

const AT_ONCE: usize = 8;
/// Of more resources than this, the later ones get only what their events show.
const MOST_READ: usize = 40;

async fn explain_one(reads: Option<&Reads>, it: &Activity) -> Explanation {
    let mut found = Explanation::new(it);
    found.evidence.clone_from(&it.remarks);
    reasons::explain(it, &mut found);
    match reads {
        Some(reads) if custom::matches(it) => custom::explain(reads, it, &mut found).await,
        Some(reads) if validation::matches(it) => validation::explain(reads, it, &mut found).await,
        Some(reads) if holders::matches(it) => holders::explain(reads, it, &mut found).await,
        Some(reads) if export::matches(it) => export::explain(reads, it, &mut found).await,
        Some(reads) if signal::matches(it) => signal::explain(reads, it, &mut found).await,
        Some(reads) if certificate::matches(it) => {
            certificate::explain(reads, it, &mut found).await
        }
        Some(reads) if trail::matches(it) => trail::explain(reads, it, &mut found).await,
        _ => {}
    }
    slow::explain(it, &mut found);
    found
}

pub(crate) struct Explainers {
    config: SdkConfig,
    log_lines: usize,
    /// By the id of the event that each is about, with the time at which it is out of date.
    known: HashMap<String, (Explanation, Option<Instant>)>,
    /// The construct paths of each stack, by logical id.
    constructs: HashMap<String, HashMap<String, String>>,
}

impl Explainers {
    pub(crate) fn new(config: &SdkConfig, log_lines: usize) -> Self {
        Self {
            config: config.clone(),
            log_lines,
            known: HashMap::new(),
            constructs: HashMap::new(),
        }
    }

    pub(crate) fn reads(&self) -> Reads {
        Reads::new(&self.config, self.log_lines)
    }

    /// Reads what is not known of `cases` yet. An unfinished one is read again, less often as it ages.
    pub(crate) async fn refresh(&mut self, cases: &[Activity]) {
        let is_due = |it: &&Activity| {
            self.known
                .get(&it.event.id)
                .is_none_or(|(_, until)| until.is_some_and(|at| at <= Instant::now()))
        };
        let due: Vec<_> = cases.iter().filter(is_due).collect();
        if due.is_empty() {
            return;
        }
        let reads = self.reads();
        let stacks = due.iter().filter(|it| !it.event.is_own()).map(|it| it.event.stack_id.clone());
        let stacks: BTreeSet<_> = stacks.filter(|id| !self.constructs.contains_key(id)).collect();
        let templates: Vec<_> = stacks.into_iter().map(|id| construct_paths(&reads, id)).collect();
        let explaining: Vec<_> = due
            .iter()
            .enumerate()
            .map(|(index, it)| explain_one((index < MOST_READ).then_some(&reads), it))
            .collect();
        // Each is kept as it comes, since the caller may run out of time.
        let (known, constructs) = (&mut self.known, &mut self.constructs);
        tokio::join!(
            stream::iter(explaining).buffer_unordered(AT_ONCE).for_each(|found| {
                let lasts = (found.activity.duration(reads.now) / 4).max(mins(1));
                let until = found.activity.is_unfinished().then(|| Instant::now() + lasts);
                known.insert(found.activity.event.id.clone(), (found, until));
                async {}
            }),
            stream::iter(templates).buffer_unordered(AT_ONCE).for_each(|(id, paths)| {
                constructs.insert(id, paths);
                async {}
            }),
        );
    }

    /// What the last refresh found.
    pub(crate) fn get(&self, case: &Activity) -> Explanation {
        let known = self.known.get(&case.event.id);
        let mut found = known.map_or_else(|| Explanation::new(case), |(found, _)| found.clone());
        let paths = self.constructs.get(&case.event.stack_id).filter(|_| !case.event.is_own());
        found.construct_path = paths.and_then(|paths| paths.get(&case.event.logical_id)).cloned();
        found.make_plain();
        found
    }

    /// Explains `cases`, adds what it finds to their causes, and makes a cause of each other fault.
    pub(crate) fn apply(&self, cases: &[Activity], causes: &mut Vec<Cause>) -> Vec<Explanation> {
        let explanations: Vec<_> = cases.iter().map(|case| self.get(case)).collect();
        let mut more = Vec::new();
        for Explanation { activity, cause, is_fault, .. } in &explanations {
            match causes.iter_mut().find(|it| it.event.id == activity.event.id) {
                Some(known) => known.diagnosis = known.diagnosis.take().or(cause.clone()),
                None => more.extend(is_fault.then(|| activity.as_cause(cause.clone()))),
            }
        }
        add_causes(causes, more);
        explanations
    }
}

/// What is worth explaining: the causes, and what is unfinished. If no resource is to blame, also what
/// was cancelled, since someone may have given up on it.
pub(crate) fn cases(activities: &[Activity], causes: &[Cause]) -> Vec<Activity> {
    let of_cause = |cause: &Cause| {
        let own = activities.iter().find(|it| it.event.id == cause.event.id);
        own.cloned().unwrap_or_else(|| Activity::new(cause.path.clone(), &cause.event, false))
    };
    let is_unexplained = blames_no_resource(causes);
    let others = activities.iter().filter(|it| {
        (it.is_unfinished() || (is_unexplained && it.has_failed() && !it.is_retried))
            && causes.iter().all(|cause| cause.event.id != it.event.id)
    });
    causes.iter().map(of_cause).chain(others.cloned()).collect()
}

/// A template that cannot be read has none. The CDK writes JSON.
async fn construct_paths(reads: &Reads, stack: String) -> (String, HashMap<String, String>) {
    let request = reads.cloudformation.get_template().stack_name(&stack);
    let body =
        timeout(secs(5), Box::pin(request.send())).await.ok().and_then(|it| it.ok()?.template_body);
    let template: Value =
        body.and_then(|body| serde_json::from_str(&body).ok()).unwrap_or_default();
    let path = |(name, resource): (&String, &Value)| {
        Some((name.clone(), resource["Metadata"]["aws:cdk:path"].as_str()?.to_owned()))
    };
    (stack, template["Resources"].as_object().into_iter().flatten().filter_map(path).collect())
}
