//! Finds the services that a cancelled create may have made.

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::{Service as Live, ServiceField};
use stackhand::{Request, Result, Stamped};
use stackhand_ecs::generated_names;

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
    let names = match arn::stated_name(properties) {
        Some(name) => vec![name.to_owned()],
        None => {
            let pages = ecs.list_services().cluster(cluster).max_results(100).into_paginator();
            generated_names(request, arn::NAME_LIMIT, pages.items().send().try_collect().await)?
        }
    };
    let mut found = Vec::new();
    for names in names.chunks(SERVICES_PER_CALL) {
        let describe = ecs.describe_services().cluster(cluster).set_services(Some(names.to_vec()));
        let answer = describe.include(ServiceField::Tags).send().await?;
        found.extend(answer.services().iter().filter_map(|live| stamp_on(request, live)));
    }
    Ok(found)
}

fn stamp_on(request: &Request, live: &Live) -> Option<Stamped> {
    let stamp = owner::stamp_on(request, live).filter(|_| live.status() != Some("INACTIVE"))?;
    Some(Stamped::new(live.service_arn()?, &stamp, owner::created_at(live)?))
}
