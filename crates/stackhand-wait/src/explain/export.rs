//! An export that cannot change while other stacks import it.

use super::reads::{Reads, read};
use crate::{Activity, Explanation};

fn export(it: &Activity) -> Option<&str> {
    let mut words =
        it.reason().split_whitespace().skip_while(|word| !word.eq_ignore_ascii_case("export"));
    words.nth(1).filter(|_| it.says(&["in use by"]))
}

pub(super) fn matches(it: &Activity) -> bool {
    export(it).is_some()
}

pub(super) async fn explain(reads: &Reads, it: &Activity, found: &mut Explanation) {
    let request = reads.cloudformation.list_imports().export_name(export(it).unwrap_or_default());
    let list = async {
        match request
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .map_err(stackhand::Error::from)
        {
            Err(error) if error.message().contains("not imported") => Ok(Vec::new()),
            listed => listed,
        }
    };
    let importers = read("cloudformation:ListImports", &mut found.notes, list).await;
    if importers.as_ref().is_ok_and(Vec::is_empty) {
        found.next_step = Some("No stack imports it any more, so deploy again.".to_owned());
        return;
    }
    // The reason names only the first few.
    let is_named = |name: &String| it.reason().split([' ', ',', '.']).any(|word| word == name);
    let others =
        Vec::from_iter(importers.unwrap_or_default().into_iter().filter(|name| !is_named(name)));
    found
        .evidence
        .extend((!others.is_empty()).then(|| format!("Also imported by {}", others.join(", "))));
    let next_step = "Deploy each importing stack first, without the import, or delete it. In the CDK, keep the export meanwhile with exportValue.";
    found.next_step = Some(next_step.to_owned());
}
