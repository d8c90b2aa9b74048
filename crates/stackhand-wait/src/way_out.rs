//! The way out of each state of a stack.

use aws_sdk_cloudformation::types::StackStatus;
use stackhand::{plain_text, secs};
use tokio::time::timeout;

use crate::Cause;
use crate::reader::Reader;

/// One way to get a stack moving again. The gentlest comes first.
///
/// ```
/// fn print(report: &stackhand_wait::Report) {
///     for way in report.ways_out() {
///         println!("{} {}", way.advice(), way.command().unwrap_or_default());
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct WayOut {
    advice: &'static str,
    command: Option<String>,
}

impl WayOut {
    /// What to do, and what it costs.
    pub fn advice(&self) -> &str {
        self.advice
    }

    /// A shell command. It names the outermost stack by its id, and the region, but no profile.
    pub fn command(&self) -> Option<&str> {
        self.command.as_deref()
    }
}

/// For the stack `id` in `status`. A nested stack is moved only through its root.
pub(crate) async fn ways_out(
    reader: &Reader<'_>,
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
            let advice = "If this is a nested stack, act on its root instead. With cloudformation:DescribeStacks, that could be told.";
            [vec![WayOut { advice, command: None }], of_status(id, status, causes)].concat()
        }
    }
}

fn of_status(id: &str, status: &str, causes: &[Cause]) -> Vec<WayOut> {
    let region = word(id.split(':').nth(3).unwrap_or_default());
    let say = |advice| WayOut { advice, command: None };
    let run = |advice, action: &str, options: &str| {
        let command = format!(
            "aws cloudformation {action} --stack-name {}{options} --region {region}",
            word(id)
        );
        WayOut { advice, command: Some(command) }
    };
    // The last resort is offered only if its resources are known.
    let last_resort = |advice, action, option: &str, mut names: Vec<String>| {
        names.sort();
        names.dedup();
        let names = Vec::from_iter(names.iter().map(|name| word(name))).join(" ");
        (!names.is_empty()).then(|| run(advice, action, &format!(" {option} {names}")))
    };
    let failed = |status: &'static str| {
        causes.iter().filter(move |it| it.event.status == status && !it.event.is_own())
    };
    let ways = match status {
        "ROLLBACK_COMPLETE" => [
            Some(run(
                "It cannot be updated. Mend the cause, delete the stack, and deploy again.",
                "delete-stack",
                "",
            )),
            None,
        ],
        "ROLLBACK_FAILED" => [
            Some(run(
                "Mend what blocks the rollback, and delete the stack. If that fails, ask again: you can then retain what blocks it.",
                "delete-stack",
                "",
            )),
            None,
        ],
        "CREATE_FAILED" | "UPDATE_FAILED" => [
            Some(say(
                "Mend the cause, and deploy again with rollback disabled. What succeeded is kept.",
            )),
            Some(run("Or undo the whole operation.", "rollback-stack", "")),
        ],
        "DELETE_FAILED" => {
            let outermost = |it: &Cause| it.path.split('/').next().unwrap_or_default().to_owned();

            let names = failed("DELETE_FAILED").map(outermost).collect();
            [
                Some(run("Mend the cause, and delete the stack again.", "delete-stack", "")),
                last_resort(
                    "Or leave what failed in the account, outside any stack.",
                    "delete-stack",
                    "--retain-resources",
                    names,
                ),
            ]
        }
        "UPDATE_ROLLBACK_FAILED" => {
            let name = |it: &Cause| match it
                .event
                .stack_id
                .split('/')
                .nth(1)
                .filter(|_| it.event.stack_id != id)
            {
                Some(nested) => format!("{nested}.{}", it.event.logical_id),
                None => it.event.logical_id.clone(),
            };
            let names = failed("UPDATE_FAILED").filter(|it| it.is_rollback).map(name).collect();
            let skip =
                "As a last resort, skip what blocks it, which then differs from the template.";
            [
                Some(run(
                    "Mend what blocks the rollback, and continue it.",
                    "continue-update-rollback",
                    "",
                )),
                last_resort(skip, "continue-update-rollback", "--resources-to-skip", names),
            ]
        }
        "UPDATE_IN_PROGRESS" => [
            Some(run(
                "Unless the cause can be mended in place, cancel the update.",
                "cancel-update-stack",
                "",
            )),
            None,
        ],
        "CREATE_IN_PROGRESS" => [
            Some(run(
                "Unless the cause can be mended in place, end the create by deleting the stack.",
                "delete-stack",
                "",
            )),
            None,
        ],
        "IMPORT_ROLLBACK_FAILED" => {
            [Some(say("No command continues this rollback. Ask AWS Support.")), None]
        }
        "REVIEW_IN_PROGRESS" => [
            Some(say("Mend the cause, and deploy again.")),
            Some(run("Or delete the stack, which holds nothing yet.", "delete-stack", "")),
        ],
        _ if status.ends_with("_IN_PROGRESS") => {
            let command = Some(format!("stackhand wait {} --region {region}", word(id)));
            [
                Some(WayOut {
                    advice: "This cannot be interrupted. Mend whatever holds it up, and wait.",
                    command,
                }),
                None,
            ]
        }
        "CREATE_COMPLETE" | "UPDATE_COMPLETE" if failed("DELETE_FAILED").next().is_some() => [
            Some(say(
                "The stack is fine, but has let go of what it could not delete. Delete that yourself.",
            )),
            None,
        ],
        _ => [Some(say("Mend the cause, and run the operation again.")), None],
    };
    ways.into_iter().flatten().collect()
}

/// Outside text as one word of a shell command.
fn word(text: &str) -> String {
    shlex::try_quote(&plain_text(text)).map(String::from).unwrap_or_default()
}
