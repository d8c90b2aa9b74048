//! What a wait tells while it runs, each thing once.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::time::Instant;

use crate::{Activity, Event, Explanation, Finding};

const HEARTBEAT: Duration = Duration::from_secs(60);

/// Something that [`Wait::follow`](crate::Wait::follow) has learnt.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/failed_update.rs"));
/// use stackhand_wait::News;
///
/// fn print(news: News<'_>) {
///     match news {
///         News::Event(event) => println!("{} {}", event.logical_id(), event.status()),
///         News::Diagnosis(finding) => println!("{:?}", finding.problem().map(|it| it.headline())),
///         _ => {}
///     }
/// }
/// # fn main() {
/// # follow("shop", print).unwrap();
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum News<'a> {
    /// An event of the stack itself or of one of its own resources.
    Event(&'a Event),
    /// An event in the nested stack that has this path.
    NestedEvent(&'a str, &'a Event),
    /// More is known of a resource that has failed, or has been at work for over a minute.
    Explanation(&'a Explanation),
    /// A service's progress has changed.
    Progress(&'a Finding),
    /// A service has a new problem, has failed, or has log lines to show for that.
    Diagnosis(&'a Finding),
    /// A sentence on the wait itself, such as a denied permission or a cancellation.
    Note(&'a str),
    /// Nothing has changed for a minute. These resources are unfinished.
    Heartbeat(&'a [Activity]),
}

pub(crate) struct Announcer<F> {
    on_news: F,
    events: HashSet<String>,
    progress: HashMap<(String, bool), String>,
    diagnoses: HashSet<String>,
    pub(crate) notes: Vec<String>,
    spoke_at: Instant,
}

impl<F: FnMut(News<'_>)> Announcer<F> {
    pub(crate) fn new(on_news: F) -> Self {
        Self {
            on_news,
            events: HashSet::new(),
            progress: HashMap::new(),
            diagnoses: HashSet::new(),
            notes: Vec::new(),
            spoke_at: Instant::now(),
        }
    }

    fn tell(&mut self, news: News<'_>) {
        (self.on_news)(news);
        self.spoke_at = Instant::now();
    }

    pub(crate) fn events(&mut self, events: &[Event]) {
        for event in events {
            if self.events.insert(event.id.clone()) {
                self.tell(News::Event(event));
            }
        }
    }

    pub(crate) fn nested_events(&mut self, path: &str, events: &[Event]) {
        // Its parent reports its status too.
        for event in events.iter().filter(|event| !event.is_own()) {
            if self.events.insert(event.id.clone()) {
                self.tell(News::NestedEvent(path, event));
            }
        }
    }

    pub(crate) fn explanation(&mut self, found: &Explanation) {
        let key = format!("{} {:?} {:?}", found.activity.id, found.cause, found.evidence.last());
        if found.is_telling() && self.diagnoses.insert(key) {
            self.tell(News::Explanation(found));
        }
    }

    pub(crate) fn finding(&mut self, finding: &Finding) {
        let key = (finding.path.clone(), finding.is_rollback);
        let before = self.progress.insert(key.clone(), finding.progress().to_owned());
        if finding.phase().is_some() && before.as_deref() != Some(finding.progress()) {
            self.tell(News::Progress(finding));
        }
        if let Some(problem) = finding.problem() {
            let (blamed, stage) =
                (problem.container(), (finding.has_failed(), finding.log_lines.is_empty()));
            if self.diagnoses.insert(format!("{key:?} {} {blamed:?} {stage:?}", problem.headline()))
            {
                self.tell(News::Diagnosis(finding));
            }
        }
        finding.notes.iter().for_each(|note| self.note(note));
    }

    pub(crate) fn note(&mut self, sentence: &str) {
        let sentence = stackhand::plain_text(sentence);
        if !self.notes.contains(&sentence) {
            self.tell(News::Note(&sentence));
            self.notes.push(sentence);
        }
    }

    pub(crate) fn beat(&mut self, unfinished: impl FnOnce() -> Vec<Activity>) {
        if self.spoke_at.elapsed() >= HEARTBEAT {
            self.tell(News::Heartbeat(&unfinished()));
        }
    }
}
