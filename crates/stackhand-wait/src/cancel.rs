//! Cancels an update, once it is certain to be the one that was judged.

use aws_sdk_cloudformation::types::StackStatus;

use crate::reader::Reader;
use crate::stack::Stack;
use crate::{Error, Operation};

pub(crate) enum Cancellation {
    Requested,
    /// The operation has failed by itself meanwhile.
    Needless,
    /// It was throttled, which has no effect, so it is tried again after a fresh check.
    Postponed,
    /// Why not, and what to do about it.
    Impossible(String),
}

pub(crate) async fn cancel(reader: &Reader, stack: &mut Stack) -> Cancellation {
    attempt(reader, stack).await.unwrap_or_else(|error| {
        Cancellation::Impossible(format!(
            "The update was not cancelled, since the stack could not be read: {error}"
        ))
    })
}

async fn attempt(reader: &Reader, stack: &mut Stack) -> Result<Cancellation, Error> {
    let id = stack.log.stack_id().unwrap_or_default().to_owned();
    if stack.progress().verdict.is_some() {
        return Ok(too_late());
    }
    let root = reader.root_of(&id).await;
    let is_nested = root.as_ref().is_ok_and(|root| root.stack_id().is_some_and(|root| root != id));
    match stack.operation() {
        Some(Operation::Update) => {}
        // The root's update may be creating this stack.
        _ if is_nested && root.as_ref().is_ok_and(is_updating) => {}
        Some(Operation::Create) => {
            return Ok(Cancellation::Impossible("A create cannot be cancelled.".to_owned()));
        }
        _ => return Ok(Cancellation::Impossible("Only an update can be cancelled.".to_owned())),
    }
    let root = root?;
    // CancelUpdateStack names no operation, so the events are the last thing read before it.
    stack.refresh(reader).await?;
    if stack.has_failed() {
        return Ok(Cancellation::Needless);
    }
    let is_running = stack.progress().verdict.is_none() && is_updating(&root);
    if !is_running || !(is_nested || stack.log.status() == Some("UPDATE_IN_PROGRESS")) {
        return Ok(too_late());
    }
    Ok(match reader.cancel(root.stack_id().unwrap_or(&id)).await {
        Ok(true) => Cancellation::Requested,
        Ok(false) => Cancellation::Postponed,
        // Its answer may have been lost, or the rollback may have begun a moment earlier.
        Err(_) if stack.refresh(reader).await.is_ok() && stack.has_failed() => {
            Cancellation::Needless
        }
        Err(error) => Cancellation::Impossible(format!(
            "cloudformation:CancelUpdateStack failed, so the update may still be running: {error}"
        )),
    })
}

fn is_updating(stack: &aws_sdk_cloudformation::types::Stack) -> bool {
    stack.stack_status() == Some(&StackStatus::UpdateInProgress)
}

fn too_late() -> Cancellation {
    let advice = "The operation is past the point where it can be cancelled. To undo it, deploy the previous version.";
    Cancellation::Impossible(advice.to_owned())
}
