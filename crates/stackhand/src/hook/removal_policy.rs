//! What becomes of a resource that leaves its stack.

/// A template's `DeletionPolicy` or `UpdateReplacePolicy`, from
/// [`ResourceChange::deletion_policy`](super::ResourceChange::deletion_policy).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the policies are CloudFormation's")]
pub enum RemovalPolicy {
    Delete,
    Retain,
    RetainExceptOnCreate,
    Snapshot,
}
