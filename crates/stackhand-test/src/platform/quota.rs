//! EventBridge's limits on a whole account.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use super::Refusal;

/// How many rules an account may have, and how many EventBridge calls it may make in a second.
/// Clones share one count.
#[derive(Clone)]
pub struct Quota(Arc<Mutex<Usage>>);

struct Usage {
    most_rules: usize,
    rules: BTreeSet<String>,
    calls_per_second: f64,
    /// A token bucket, which holds one second's calls.
    calls_left: f64,
    refilled_at: SystemTime,
}

impl Quota {
    /// AWS's defaults are 300 rules and 50 calls a second.
    pub fn new(most_rules: usize, calls_per_second: u32) -> Self {
        Self(Arc::new(Mutex::new(Usage {
            most_rules,
            rules: BTreeSet::new(),
            calls_per_second: calls_per_second.into(),
            calls_left: 0.0,
            refilled_at: UNIX_EPOCH,
        })))
    }

    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn take_call(&self, now: SystemTime) -> Result<(), Refusal> {
        let usage = &mut *self.usage();
        let elapsed = now.duration_since(usage.refilled_at).unwrap_or_default().as_secs_f64();
        usage.calls_left =
            usage.calls_per_second.min(usage.calls_left + elapsed * usage.calls_per_second);
        usage.refilled_at = usage.refilled_at.max(now);
        if usage.calls_left < 1.0 {
            return Err(Refusal::new("ThrottlingException", "Rate exceeded"));
        }
        usage.calls_left -= 1.0;
        Ok(())
    }

    pub(super) fn take_rule(&self, name: &str) -> Result<(), Refusal> {
        let mut usage = self.usage();
        if usage.rules.len() >= usage.most_rules {
            return Err(Refusal::new("LimitExceededException", "The account has too many rules."));
        }
        usage.rules.insert(name.to_owned());
        Ok(())
    }

    pub(super) fn release_rule(&self, name: &str) {
        self.usage().rules.remove(name);
    }
}
