//! The state that every part of one run shares.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use stackhand::host::Refusals;
use stackhand::secs;
use stackhand_test::platform::Platform;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::schedule::{Call, Fate, Schedule};
use crate::widget::{Live, Widget};

const START: Duration = secs(1_893_456_000);

pub(crate) struct World {
    pub(crate) schedule: Schedule,
    /// Told when an answer is uploaded.
    pub(crate) answered: Notify,
    /// Told when a rule gets a target, or the last task ends.
    pub(crate) stirred: Notify,
    state: Mutex<State>,
}

pub(crate) struct State {
    began: Instant,
    pub(crate) platform: Platform,
    pub(crate) widgets: BTreeMap<String, Live>,
    pub(crate) requests: Vec<Sent>,
    /// The widgets that the stack holds or has retained, with the properties that it believes in.
    pub(crate) kept: BTreeMap<String, Widget>,
    /// The widgets that a change has reached after a later request, and that nothing could stop.
    pub(crate) strays: BTreeSet<String>,
    /// The names that a run deleted while it was cut off from the table.
    pub(crate) removed_unrecorded: BTreeSet<String>,
    /// The request that made each rule.
    pub(crate) rule_owners: BTreeMap<String, usize>,
    /// The memories of the processes that Lambda can use again.
    pub(crate) idle_processes: Vec<Arc<Refusals>>,
    pub(crate) runs: Vec<Run>,
    /// The stack, and each delivery that is queued, running or waiting for a retry.
    pub(crate) tasks: usize,
    pub(crate) violation: Option<String>,
    pub(crate) trace: Option<String>,
}

/// A request, and what has become of it.
#[derive(Default)]
pub(crate) struct Sent {
    pub(crate) kind: &'static str,
    pub(crate) request_id: usize,
    pub(crate) url: String,
    /// Since the run began.
    pub(crate) at: Duration,
    pub(crate) fate: Fate,
    /// The first that was uploaded.
    pub(crate) answer: Option<Answer>,
    pub(crate) calls: usize,
    /// When its rule first had a target.
    pub(crate) armed_at: Option<Duration>,
    /// When an upload was last refused.
    pub(crate) unreachable_at: Option<Duration>,
    /// When CloudFormation stopped waiting.
    pub(crate) ended_at: Option<Duration>,
    /// Whether it has changed a widget or answered.
    pub(crate) has_begun: bool,
    /// Whether a run that was cut off from the table did so.
    pub(crate) went_unrecorded: bool,
    /// Whether the widgets' service has given it a reason to fail.
    pub(crate) is_rejected: bool,
    /// Whether all three tries of one delivery have failed.
    pub(crate) has_exhausted_retries: bool,
}

/// An invocation, and what has befallen it.
#[derive(Default)]
pub(crate) struct Run {
    pub(crate) request: usize,
    pub(crate) is_tick: bool,
    pub(crate) began: Duration,
    /// Whether it has crashed or stalled.
    pub(crate) was_halted: bool,
    pub(crate) was_slowed: bool,
    /// Those that were refused or slow, or lost their reply.
    pub(crate) failed_calls: Vec<Call>,
    pub(crate) has_stalled_in_events: bool,
    /// Whether its role may not remove a rule's target.
    pub(crate) was_denied_removal: bool,
    pub(crate) has_tried_upload: bool,
    /// Whether its latest call to the table, or its latest write, has not succeeded.
    pub(crate) is_cut_off: bool,
    pub(crate) has_failed_write: bool,
    pub(crate) has_read_table: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Answer {
    pub(crate) succeeded: bool,
    pub(crate) id: String,
}

impl World {
    pub(crate) fn new(schedule: Schedule, is_traced: bool) -> Arc<Self> {
        let state = State {
            began: Instant::now(),
            platform: Platform::default(),
            widgets: BTreeMap::new(),
            requests: Vec::new(),
            kept: BTreeMap::new(),
            strays: BTreeSet::new(),
            removed_unrecorded: BTreeSet::new(),
            rule_owners: BTreeMap::new(),
            idle_processes: Vec::new(),
            runs: Vec::new(),
            tasks: 1,
            violation: None,
            trace: is_traced.then(String::new),
        };
        Arc::new(Self {
            schedule,
            answered: Notify::new(),
            stirred: Notify::new(),
            state: state.into(),
        })
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(crate) fn end_task(&self) {
        let mut state = self.lock();
        state.tasks -= 1;
        if state.tasks == 0 {
            self.stirred.notify_one();
        }
    }
}

impl State {
    pub(crate) fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// The true time, which is also CloudFormation's.
    pub(crate) fn now(&self) -> SystemTime {
        UNIX_EPOCH + START + self.elapsed()
    }

    pub(crate) fn log(&mut self, line: fmt::Arguments<'_>) {
        if let Some(trace) = &mut self.trace {
            writeln!(trace, "{:9.2} {line}", self.began.elapsed().as_secs_f64()).unwrap();
        }
    }

    /// A run has changed a widget or answered.
    pub(crate) fn note_effect(&mut self, run: usize) {
        let sent = &mut self.requests[self.runs[run].request];
        sent.has_begun = true;
        sent.went_unrecorded |= self.runs[run].is_cut_off;
    }

    /// Keeps the first violation. A panic would only become the handler's FAILED.
    pub(crate) fn fail(&mut self, violation: String) {
        self.log(format_args!("VIOLATION: {violation}"));
        self.violation.get_or_insert(violation);
    }
}
