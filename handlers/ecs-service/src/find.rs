//! Finds the services that a cancelled create may have made.

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::{Service as Live, ServiceField};
use stackhand::{Code, Error, Request, Result, Stamped};

use crate::model::Service;
use crate::{arn, mapping, owner};

const SERVICES_PER_CALL: usize = 10;

pub(crate) async fn stamped(
    ecs: &Client,
    request: &Request,
    properties: &Service,
) -> Result<Vec<Stamped>> {
    // Properties that are refused never made anything.
    mapping::check(properties)?;
    let cluster = arn::cluster_name(Some(properties));
    let mut names = vec![arn::service_name(request, properties)];
    if arn::stated_name(properties).is_none() {
        names.extend(generated_names(ecs, cluster, request).await?);
        names.sort_unstable();
        names.dedup();
    }
    let mut found = Vec::new();
    for names in names.chunks(SERVICES_PER_CALL) {
        let describe = ecs.describe_services().cluster(cluster).set_services(Some(names.to_vec()));
        let answer = describe.include(ServiceField::Tags).send().await?;
        found.extend(answer.services().iter().filter_map(|live| stamp_on(request, live)));
    }
    Ok(found)
}

async fn generated_names(ecs: &Client, cluster: &str, request: &Request) -> Result<Vec<String>> {
    let pages = ecs.list_services().cluster(cluster).max_results(100).into_paginator();
    let arns: Vec<String> = match pages.items().send().try_collect().await.map_err(Error::from) {
        Err(error) if error.code() == Code::AccessDenied => {
            tracing::warn!("without ecs:ListServices, a lost service of a generated name may stay");
            return Ok(Vec::new());
        }
        listed => listed?,
    };
    let prefix = request.name_prefix(arn::NAME_LIMIT);
    let names = arns.iter().filter_map(|arn| arn.rsplit('/').next());
    Ok(names.filter(|name| name.starts_with(&prefix)).map(str::to_owned).collect())
}

fn stamp_on(request: &Request, live: &Live) -> Option<Stamped> {
    let stamp = owner::stamp_on(request, live).filter(|_| live.status() != Some("INACTIVE"))?;
    Some(Stamped::new(live.service_arn()?, &stamp, owner::created_at(live)?))
}
