//! The check: every S3 bucket keeps the versions of its objects.

use serde::Deserialize;
use stackhand::hook::MaybeKnown::{Known, Unknown};
use stackhand::hook::{Finding, Hook, MaybeKnown, Target, TargetKind};
use stackhand::{Op, Result};
use stackhand_lambda::SdkConfig;

/// The schema's `typeConfiguration`. Only a registry hook can be given one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Configuration {
    exempt_buckets: Vec<String>,
}

/// Only the properties that the check reads. A change set may not know them yet.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Bucket {
    bucket_name: Option<MaybeKnown<String>>,
    versioning_configuration: Option<MaybeKnown<Versioning>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Versioning {
    status: MaybeKnown<String>,
}

impl Bucket {
    fn is_versioned(&self) -> MaybeKnown<bool> {
        match &self.versioning_configuration {
            None => Known(false),
            Some(Known(Versioning { status: Known(it) })) => Known(it == "Enabled"),
            Some(_) => Unknown,
        }
    }

    fn is_among(&self, names: &[String]) -> MaybeKnown<bool> {
        match &self.bucket_name {
            Some(Known(name)) => Known(names.contains(name)),
            Some(Unknown) if !names.is_empty() => Unknown,
            _ => Known(false),
        }
    }
}

pub struct Handler;

impl Handler {
    /// Build SDK clients here, and use them inside `op.call`.
    pub fn new(_aws: &SdkConfig) -> Self {
        Self
    }
}

impl Hook for Handler {
    const SCHEMA: &'static str = include_str!("../{{slug}}.json");

    async fn check(&self, op: Op, target: Target) -> Result<Vec<Finding>> {
        let configuration: Configuration = op.request().type_configuration()?;
        // What a change set does not know yet is judged later, with the resource itself.
        let can_wait = target.kind() == TargetKind::ChangeSet;
        let passes = |answer| answer == Known(true) || (answer == Unknown && can_wait);
        let mut findings = Vec::new();
        for change in target.changes() {
            if change.type_name() != "AWS::S3::Bucket" {
                continue;
            }
            // A bucket that is being deleted has no properties to judge.
            let is_fine = match change.properties::<MaybeKnown<Bucket>>()? {
                None => true,
                Some(Unknown) => can_wait,
                Some(Known(bucket)) => {
                    passes(bucket.is_versioned())
                        || passes(bucket.is_among(&configuration.exempt_buckets))
                }
            };
            if !is_fine {
                let finding = Finding::new(
                    "Versioning",
                    "the bucket keeps no versions",
                    "Set VersioningConfiguration's Status to Enabled",
                );
                findings.push(finding.about(change));
            }
        }
        Ok(findings)
    }
}
