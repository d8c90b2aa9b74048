//! One run of the tool, with a follower for each stack beside it.

use std::cell::{Cell, RefCell};
use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use futures_util::StreamExt;
use futures_util::stream::{self, FuturesUnordered};
use stackhand::{mins, secs};
use stackhand_wait::Verdict::{Failed, Succeeded, Unverified};
use stackhand_wait::{Guard, News, Outcome, Wait};
use tokio::time::{Instant, sleep};

use super::args::Args;
use super::target::{Home, Target, nothing_yet, targets};
use super::tool::{TICK, Tool};
use super::verdict::Verdict;
use crate::json::whole_seconds;
use crate::printer::Printer;
use crate::ticker;

/// The judge ends a deployment that does not advance, so this only bounds other resources.
const LONGEST_OPERATION: Duration = mins(48 * 60);
const POLL: Duration = secs(5);
/// Between any two looks at idle stacks, however many there are.
const PACE: Duration = Duration::from_millis(600);

pub(super) struct Session<'a, 'b> {
    args: &'a Args,
    home: Home<'a>,
    out: RefCell<&'a mut Printer<'b>>,
    began: SystemTime,
    tool_status: Cell<Option<u8>>,
    /// Set once a deployment has failed and nothing will undo it.
    must_stop: Cell<bool>,
    next_look: Cell<Instant>,
    verdict: RefCell<Verdict>,
}

/// A stack that was watched until the tool ended.
pub(super) struct Watched {
    target: Target,
    config: SdkConfig,
    guard: Guard,
}

impl<'a, 'b> Session<'a, 'b> {
    pub(super) fn new(args: &'a Args, config: &'a SdkConfig, out: &'a mut Printer<'b>) -> Self {
        Self {
            args,
            home: Home::new(config),
            out: RefCell::new(out),
            began: whole_seconds(config.time_source().unwrap_or_default().now()),
            tool_status: Cell::new(None),
            must_stop: Cell::new(false),
            next_look: Cell::new(Instant::now()),
            verdict: RefCell::default(),
        }
    }

    pub(super) async fn run(self) -> Result<Verdict, String> {
        let tool = RefCell::new(Tool::start(&self.args.command)?);
        if let Some(note) = nothing_yet(self.args) {
            self.out.borrow_mut().note(&note);
        }
        let stop = async {
            while !self.must_stop.get() && tool.borrow().interruption().is_none() {
                sleep(TICK).await;
            }
        };
        tokio::select! {
            biased;
            () = stop => {}
            () = self.guard_all(&tool) => {}
        }
        let (mut tool, mut verdict) = (tool.into_inner(), self.verdict.into_inner());
        (verdict.tool_status, verdict.interruption) = (tool.status(), tool.interruption());
        tool.end().await;
        Ok(verdict)
    }

    fn has_tool_ended(&self) -> bool {
        self.tool_status.get().is_some()
    }

    async fn guard_all(&self, tool: &RefCell<Tool>) {
        let (mut known, mut watched) = (Vec::new(), Vec::new());
        let (mut watching, mut read_version, mut trouble) = (FuturesUnordered::new(), None, None);
        while !self.has_tool_ended() {
            self.tool_status.set(tool.borrow_mut().status());
            let manifest = self.args.assembly.join("manifest.json");
            let version = manifest.metadata().and_then(|it| it.modified()).ok();
            if read_version.replace(version) != Some(version) || self.has_tool_ended() {
                // The tool may be writing it, so only the last reading must succeed.
                let targets = targets(self.args, &self.home);
                trouble = targets.as_ref().err().cloned();
                for target in targets.unwrap_or_default() {
                    if !known.contains(&target) {
                        known.push(target.clone());
                        watching.push(self.watch(target));
                    }
                }
            }
            tokio::select! {
                Some(ended) = watching.next() => watched.extend(ended),
                () = sleep(TICK) => {}
            }
        }
        watched.extend(watching.collect::<Vec<_>>().await.into_iter().flatten());
        stream::iter(&watched).for_each_concurrent(4, |stack| self.finish(stack)).await;

        let mut verdict = self.verdict.borrow_mut();
        verdict.troubles.extend(trouble);
        if verdict.is_empty() {
            let trouble = "None of the assembly's stacks exists, so there was nothing to guard.";
            verdict.troubles.push(trouble.to_owned());
        }
    }

    /// Follows one stack's operations until the tool has ended.
    pub(super) async fn watch(&self, target: Target) -> Option<Watched> {
        let wait = self.args.policy.apply(Wait::latest(&target.name).timeout(LONGEST_OPERATION));
        let wait = if self.args.no_cancel { wait.strict() } else { wait.cancel_on_failure() };
        let mut target = target;
        let config = target.reach(&self.home).await;
        let config = config.map_err(|error| self.give_up(&target, &error)).ok()?;
        let mut guard = Guard::new(wait, &config, self.began);
        loop {
            let turn = self.next_look.get().max(Instant::now());
            self.next_look.set(turn + PACE);
            self.pause_until(turn).await;
            let is_last = self.has_tool_ended();
            match guard.look().await {
                Ok(waits) if !waits.is_empty() => {
                    for wait in waits {
                        self.follow(&target, &wait, &config).await;
                    }
                    continue;
                }
                Ok(_) if is_last => return Some(Watched { target, config, guard }),
                Ok(_) => {}
                Err(error) if is_last => {
                    self.give_up(&target, &error.to_string());
                    return None;
                }
                // A later look makes up for it, if the cause passes.
                Err(error) => self.out.borrow_mut().note(&target.trouble(&error.to_string())),
            }
            self.pause_until(Instant::now() + POLL).await;
        }
    }

    async fn pause_until(&self, time: Instant) {
        while Instant::now() < time && !self.has_tool_ended() {
            sleep(TICK.min(time - Instant::now())).await;
        }
    }

    fn tell(&self, target: &Target, news: News<'_>) {
        match news {
            // The tool prints the events, and shows that it is alive.
            News::Event(_) | News::NestedEvent(..) => {}
            News::Progress(_) | News::Heartbeat(_) if !self.has_tool_ended() => {}
            news => ticker::print(&mut self.out.borrow_mut(), &format!("{}/", target.name), news),
        }
    }

    async fn follow(&self, target: &Target, wait: &Wait, config: &SdkConfig) {
        let name = format!("{} ({})", target.name, target.region);
        self.verdict.borrow_mut().unfinished.push(name.clone());
        let followed = wait.follow(config, |news| self.tell(target, news)).await;
        self.verdict.borrow_mut().unfinished.retain(|other| *other != name);
        match followed {
            Ok(outcome) => {
                if must_end_tool(&outcome) && !self.has_tool_ended() {
                    self.must_stop.set(true);
                }
                self.verdict.borrow_mut().operations.push((target.clone(), outcome));
            }
            Err(error) => self.give_up(target, &error.to_string()),
        }
    }

    /// Judges what leaves no event. A rerun or a hotswap does not deploy a service through the stack,
    /// and must not turn red into green, whatever was deployed beside it.
    async fn finish(&self, Watched { target, config, guard }: &Watched) {
        if self.tool_status.get() != Some(0)
            && let Some(outcome) = guard.failed_change_set(|news| self.tell(target, news)).await
        {
            return self.verdict.borrow_mut().operations.push((target.clone(), outcome));
        }
        let outcomes = Vec::from_iter(self.verdict.borrow().operations_on(target).cloned());
        if outcomes.iter().any(|outcome| outcome.verdict() != Succeeded) {
            return;
        }
        if let Some(wait) = guard.standing_failure().filter(|_| target.is_named) {
            self.follow(target, &wait, config).await;
        } else if guard.has_stack() {
            self.judge_live_services(target, guard, &outcomes).await;
        } else if target.is_named && outcomes.is_empty() {
            let account = self.home.account().await;
            let account = account.map_or("this account".to_owned(), |id| format!("account {id}"));
            self.give_up(target, &format!("it does not exist in {account}"));
        }
    }

    /// Judges the services that `operations` left alone. Beside a deployment that has succeeded, they
    /// count only if one is proven broken.
    async fn judge_live_services(&self, target: &Target, guard: &Guard, operations: &[Outcome]) {
        let findings = operations.iter().flat_map(Outcome::findings);
        let deployed = Vec::from_iter(findings.filter_map(|it| it.service().cloned()));
        let on_news = |news: News<'_>| match news {
            // The verdict gives it a moment later.
            News::Diagnosis(_) => {}
            news => self.tell(target, news),
        };
        match guard.judge_services(&deployed, on_news).await {
            Ok(outcome) if deployed.is_empty() || outcome.has_problem() => {
                self.verdict.borrow_mut().idle.push((target.clone(), outcome));
            }
            Ok(_) => {}
            Err(error) if deployed.is_empty() => self.give_up(target, &error.to_string()),
            Err(error) => self.out.borrow_mut().note(&format!(
                "The services of {} that were left alone were not judged: {error}",
                target.name
            )),
        }
    }

    fn give_up(&self, target: &Target, why: &str) {
        if !self.has_tool_ended() {
            self.out.borrow_mut().note(&target.trouble(why));
        }
        self.verdict.borrow_mut().troubles.push(target.trouble(why));
    }
}

/// Whether it has gone wrong in a way that the tool does not see, and would wait out or build upon.
fn must_end_tool(outcome: &Outcome) -> bool {
    let is_green = matches!(outcome.status(), Some("CREATE_COMPLETE" | "UPDATE_COMPLETE"));
    match outcome.verdict() {
        Failed => outcome.ended().is_none() || is_green,
        Unverified => outcome.ended().is_none(),
        _ => false,
    }
}
