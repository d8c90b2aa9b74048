//! What was found about one ECS service.

use std::fmt;

use stackhand::plain_text;
use stackhand_ecs::{Phase, Problem, ServiceRef, Status};

/// The state of the deployment that matters, of one ECS service. All of its texts are
/// [plain](stackhand::plain_text).
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/failed_update.rs"));
/// fn print(finding: &stackhand_wait::Finding) {
///     println!("{}: {}", finding.path(), finding.progress());
///     if let Some(problem) = finding.problem() {
///         println!("{problem}");
///         finding.log_lines().iter().for_each(|line| println!("| {line}"));
///     }
/// }
/// # fn main() {
/// # print(&follow("shop", |_| {}).unwrap().findings()[0]);
/// # }
/// ```
#[derive(Clone)]
pub struct Finding {
    pub(crate) path: String,
    pub(crate) service: Option<ServiceRef>,
    pub(crate) is_rollback: bool,
    pub(crate) deployment: Option<String>,
    pub(crate) status: Status,
    pub(crate) log_lines: Vec<String>,
    pub(crate) notes: Vec<String>,
}

impl Finding {
    pub(crate) fn new(path: &str, is_rollback: bool) -> Self {
        Self {
            path: plain_text(path),
            service: None,
            is_rollback,
            deployment: None,
            status: Status::new(Phase::Unknown, "not read"),
            log_lines: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// The resource's logical ids through nested stacks, or without a stack, the service's name.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The service. `None` while a generated name has not been found.
    pub fn service(&self) -> Option<&ServiceRef> {
        self.service.as_ref()
    }

    /// Whether this is about the stack's rollback of the service.
    pub fn is_rollback(&self) -> bool {
        self.is_rollback
    }

    /// The id of the deployment that was judged.
    pub fn deployment(&self) -> Option<&str> {
        self.deployment.as_deref()
    }

    /// How far it has come. `None` if it could not be judged; the [notes](Self::notes) say why.
    pub fn phase(&self) -> Option<Phase> {
        Some(self.status.phase()).filter(|phase| *phase != Phase::Unknown)
    }

    /// The deployment's tasks that run.
    pub fn running(&self) -> u32 {
        self.status.running()
    }

    /// The service's desired count.
    pub fn desired(&self) -> u32 {
        self.status.desired()
    }

    /// The deployment's tasks that have failed.
    pub fn failed_tasks(&self) -> u32 {
        self.status.failed_tasks()
    }

    /// One line with the counts and what is awaited.
    pub fn progress(&self) -> &str {
        self.status.progress()
    }

    /// Why it failed. While it is under way, what holds it up, if that is known.
    pub fn problem(&self) -> Option<&Problem> {
        self.status.problem()
    }

    /// The blamed container's last lines, oldest first.
    pub fn log_lines(&self) -> &[String] {
        &self.log_lines
    }

    /// Sentences on what limits this finding, such as a denied permission or expired evidence.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.status.phase() == Phase::Failed
    }

    /// The problem in words, or for a failure that has none, the progress.
    pub(crate) fn diagnosis(&self) -> Option<String> {
        let fallback = || self.has_failed().then(|| self.progress().to_owned());
        self.status.problem().map(Problem::to_string).or_else(fallback)
    }

    pub(crate) fn note(&mut self, sentence: impl AsRef<str>) {
        let sentence = plain_text(sentence.as_ref());
        if !self.notes.contains(&sentence) {
            self.notes.push(sentence);
        }
    }
}

/// Log lines and ECS's words are left out, since they may hold secrets.
impl fmt::Debug for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Finding").field("status", &self.status).finish_non_exhaustive()
    }
}
