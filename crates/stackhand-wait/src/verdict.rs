//! Whether an operation did what was asked.

/// Whether the operation did what was asked.
///
/// ```
/// use stackhand_wait::Verdict;
///
/// let exit_status = |verdict| match verdict {
///     Verdict::Succeeded => 0,
///     Verdict::TimedOut => 3,
///     _ => 1,
/// };
/// assert_eq!(exit_status(Verdict::Failed), 1);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// The operation completed.
    Succeeded,
    /// It failed, was refused, or was or is being rolled back. Unless the wait is lenient, a failed
    /// deployment counts too.
    Failed,
    /// It could still succeed when time ran out, or when [`Why`](crate::Why) looked. It goes on.
    TimedOut,
    /// No operation has begun [since](crate::Wait::since) the time given, as after a deploy with no changes.
    Unchanged,
    /// No failure was found, but not every deployment could be read or judged. The notes say why.
    Unverified,
}
