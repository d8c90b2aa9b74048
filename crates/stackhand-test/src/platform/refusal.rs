//! The errors of the platform's services.

/// Why a service refused a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The AWS error code.
    pub code: &'static str,
    /// The cause, in words.
    pub message: &'static str,
}

impl Refusal {
    /// A write's condition did not hold.
    pub const CONDITION_FAILED: Self =
        Self::new("ConditionalCheckFailedException", "The conditional request failed.");
    /// There is no such rule or schedule.
    pub const NOT_FOUND: Self = Self::new("ResourceNotFoundException", "It does not exist.");

    pub(super) const fn new(code: &'static str, message: &'static str) -> Self {
        Self { code, message }
    }

    pub(super) const fn invalid(message: &'static str) -> Self {
        Self::new("ValidationException", message)
    }
}
