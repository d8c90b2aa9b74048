//! The way out of each state of a stack.

use std::collections::BTreeSet;

use aws_sdk_cloudformation::types::StackStatus;
use stackhand::{plain_text, secs};
use tokio::time::timeout;

use crate::Cause;
use crate::reader::Reader;

const RECREATE: &str = "It cannot be updated. Mend the cause, delete the stack, and deploy again.";
const MEND_AND_DELETE: &str = "Mend what blocks the rollback, and delete the stack. If that fails, ask again: you can then retain what blocks it.";
const GO_FORWARD: &str =
    "Mend the cause, and deploy again with rollback disabled. What succeeded is kept.";
const UNDO: &str = "Or undo the whole operation.";
const DELETE_AGAIN: &str = "Mend the cause, and delete the stack again.";
const RETAIN: &str = "Or leave what failed in the account, outside any stack.";
const CONTINUE: &str = "Mend what blocks the rollback, and continue it.";
const SKIP: &str = "As a last resort, skip what blocks it, which then differs from the template.";
const CANCEL: &str = "Unless the cause can be mended in place, cancel the update.";
const END_CREATE: &str =
    "Unless the cause can be mended in place, end the create by deleting the stack.";
const SUPPORT: &str = "No command continues this rollback. Ask AWS Support.";
const DEPLOY_AGAIN: &str = "Mend the cause, and deploy again.";
const DELETE_EMPTY: &str = "Or delete the stack, which holds nothing yet.";
const WAIT: &str = "This cannot be interrupted. Mend whatever holds it up, and wait.";
const CLEAN_UP: &str =
    "The stack is fine, but has let go of what it could not delete. Delete that yourself.";
const REPEAT: &str = "Mend the cause, and run the operation again.";

/// One way to get a stack moving again. The gentlest comes first.
///
/// ```
/// fn print(outcome: &stackhand_wait::Outcome) {
///     for way in outcome.ways_out() {
///         println!("{} {:?}", way.advice, way.command);
///     }
/// }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WayOut {
    /// What to do, and what it costs.
    pub advice: String,
    /// A shell command. It names the outermost stack by its id, and the region, but no credentials.
    pub command: Option<String>,
}

/// For the stack `id` in `status`. A nested stack is moved only through its root.
pub(crate) async fn ways_out(
    reader: &Reader,
    id: &str,
    status: &str,
    causes: &[Cause],
) -> Vec<WayOut> {
    let root = timeout(secs(5), reader.root_of(id)).await.ok().and_then(Result::ok);
    let root = root.as_ref().and_then(|root| root.stack_id().zip(root.stack_status()));
    match root.filter(|(root, _)| *root != id) {
        // The root has gone on to another operation, which must be left alone.
        Some((_, StackStatus::CreateInProgress | StackStatus::UpdateInProgress))
            if !status.ends_with("_IN_PROGRESS") =>
        {
            Vec::new()
        }
        // The paths do not show which of the root's resources to retain.
        Some((root, StackStatus::DeleteFailed)) => of_status(root, "DELETE_FAILED", &[]),
        Some((root, status)) => of_status(root, status.as_str(), causes),
        None if root.is_some() => of_status(id, status, causes),
        None => {
            let advice = "If this is a nested stack, act on its root instead. With cloudformation:DescribeStacks, that could be told.".to_owned();
            [vec![WayOut { advice, command: None }], of_status(id, status, causes)].concat()
        }
    }
}

fn of_status(id: &str, status: &str, causes: &[Cause]) -> Vec<WayOut> {
    let (stack, region) = (word(id), word(id.split(':').nth(3).unwrap_or_default()));
    let aws = |action: &str, options: &str| {
        Some(format!("aws cloudformation {action} --stack-name {stack}{options} --region {region}"))
    };
    let (delete, go_on) = (aws("delete-stack", ""), aws("continue-update-rollback", ""));
    let failed = |status: &'static str| {
        causes.iter().filter(move |it| it.event.status == status && !it.event.is_own())
    };
    // The last resort is offered only if its resources are known.
    let last_resort = |advice, action, option: &str, names: BTreeSet<String>| {
        let names = Vec::from_iter(names.iter().map(|name| word(name))).join(" ");
        (!names.is_empty()).then(|| (advice, aws(action, &format!(" {option} {names}"))))
    };
    let (first, second) = match status {
        "ROLLBACK_COMPLETE" => ((RECREATE, delete), None),
        "ROLLBACK_FAILED" => ((MEND_AND_DELETE, delete), None),
        "CREATE_FAILED" | "UPDATE_FAILED" => {
            ((GO_FORWARD, None), Some((UNDO, aws("rollback-stack", ""))))
        }
        "DELETE_FAILED" => {
            let outermost = |it: &Cause| it.path.split('/').next().unwrap_or_default().to_owned();
            let names = failed("DELETE_FAILED").map(outermost).collect();
            (
                (DELETE_AGAIN, delete),
                last_resort(RETAIN, "delete-stack", "--retain-resources", names),
            )
        }
        "UPDATE_ROLLBACK_FAILED" => {
            let name = |Cause { event, .. }: &Cause| match event.stack_id.split('/').nth(1) {
                Some(nested) if event.stack_id != id => format!("{nested}.{}", event.logical_id),
                _ => event.logical_id.clone(),
            };
            let names = failed("UPDATE_FAILED").filter(|it| it.is_rollback).map(name).collect();
            let skip = last_resort(SKIP, "continue-update-rollback", "--resources-to-skip", names);
            ((CONTINUE, go_on), skip)
        }
        "UPDATE_IN_PROGRESS" => ((CANCEL, aws("cancel-update-stack", "")), None),
        "CREATE_IN_PROGRESS" => ((END_CREATE, delete), None),
        "IMPORT_ROLLBACK_FAILED" => ((SUPPORT, None), None),
        "REVIEW_IN_PROGRESS" => ((DEPLOY_AGAIN, None), Some((DELETE_EMPTY, delete))),
        _ if status.ends_with("_IN_PROGRESS") => {
            ((WAIT, Some(format!("stackhand wait {stack} --region {region}"))), None)
        }
        "CREATE_COMPLETE" | "UPDATE_COMPLETE" if failed("DELETE_FAILED").next().is_some() => {
            ((CLEAN_UP, None), None)
        }
        _ => ((REPEAT, None), None),
    };
    let way_out = |(advice, command): (&str, _)| WayOut { advice: advice.to_owned(), command };
    [first].into_iter().chain(second).map(way_out).collect()
}

/// Outside text as one word of a shell command.
fn word(text: &str) -> String {
    shlex::try_quote(&plain_text(text)).map(String::from).unwrap_or_default()
}
