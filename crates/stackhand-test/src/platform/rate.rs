//! EventBridge's limit on the calls of a whole account.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// A token bucket that holds one second's calls. Clones share it.
#[derive(Clone)]
pub struct RateLimit {
    /// How long one call's token takes to come back.
    refill: Duration,
    full_at: Arc<Mutex<SystemTime>>,
}

impl RateLimit {
    /// AWS allows 50.
    pub fn per_second(calls: u32) -> Self {
        Self { refill: Duration::from_secs(1) / calls, full_at: Arc::new(Mutex::new(UNIX_EPOCH)) }
    }

    pub(super) fn admits(&self, now: SystemTime) -> bool {
        let mut full_at = self.full_at.lock().unwrap_or_else(PoisonError::into_inner);
        let later = full_at.max(now) + self.refill;
        let has_token = later <= now + Duration::from_secs(1);
        if has_token {
            *full_at = later;
        }
        has_token
    }
}
