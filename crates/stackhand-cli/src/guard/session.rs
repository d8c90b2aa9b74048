//! One run of the tool, with a follower for each stack beside it.

use std::cell::{Cell, RefCell};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_config::SdkConfig;
use futures_util::StreamExt;
use futures_util::stream::{self, FuturesUnordered};
use stackhand::secs;
use stackhand_rehearse::CdkStack;
use stackhand_wait::{Guard, News, Outcome, Wait};
use tokio::time::{Instant, sleep};

use super::target::{Home, Target};
use super::tool::{TICK, Tool};
use super::verdict::Verdict;
use super::{Args, LONGEST_OPERATION};
use crate::diagnosis::print_note;
use crate::terminal::Terminal;
use crate::ticker::Ticker;

const POLL: Duration = secs(5);
/// Between any two looks at idle stacks, however many there are.
const PACE: Duration = Duration::from_millis(600);

struct Session<'a> {
    args: &'a Args,
    home: Home<'a>,
    began: SystemTime,
    has_tool_ended: Cell<bool>,
    /// Set once a deployment has failed and nothing will undo it.
    must_stop: Cell<bool>,
    next_look: Cell<Instant>,
    verdict: RefCell<Verdict>,
}

/// A stack on which nothing was deployed.
type Idle = (Target, Guard, SdkConfig);

pub(super) async fn run(args: &Args, config: &SdkConfig) -> Result<Verdict, String> {
    // Some events bear whole seconds.
    let began = UNIX_EPOCH
        + secs(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs());
    let session = Session {
        args,
        home: Home::new(config),
        began,
        has_tool_ended: Cell::new(false),
        must_stop: Cell::new(false),
        next_look: Cell::new(Instant::now()),
        verdict: RefCell::default(),
    };
    let tool = RefCell::new(Tool::start(&args.command)?);
    let stop = async {
        while !session.must_stop.get() && tool.borrow().interruption().is_none() {
            sleep(TICK).await;
        }
    };
    tokio::select! {
        biased;
        () = stop => {}
        () = session.guard_all(&tool) => {}
    }
    let (mut tool, mut verdict) = (tool.into_inner(), session.verdict.into_inner());
    (verdict.tool_status, verdict.interruption) = (tool.status(), tool.interruption());
    tool.end().await;
    Ok(verdict)
}

impl Session<'_> {
    async fn guard_all(&self, tool: &RefCell<Tool>) {
        let (mut known, mut following, mut idle) =
            (Vec::new(), FuturesUnordered::new(), Vec::new());
        let (mut read_version, mut trouble) = (None, None);
        while !self.has_tool_ended.get() {
            self.has_tool_ended.set(tool.borrow_mut().status().is_some());
            let version = self
                .args
                .assembly
                .join("manifest.json")
                .metadata()
                .and_then(|it| it.modified())
                .ok();
            if read_version.replace(version) != Some(version) || self.has_tool_ended.get() {
                // The tool may be writing it, so only the last reading must succeed.
                let targets = self.targets();
                trouble = targets.as_ref().err().cloned();
                for target in targets.unwrap_or_default() {
                    if !known.contains(&target) {
                        known.push(target.clone());
                        following.push(self.guard(target));
                    }
                }
            }
            tokio::select! {
                Some(ended) = following.next() => idle.extend(ended),
                () = sleep(TICK) => {}
            }
        }
        idle.extend(following.collect::<Vec<_>>().await.into_iter().flatten());

        let is_deployed = !self.verdict.borrow().operations.is_empty();
        let judging = stream::iter(&idle).map(|(target, guard, config)| {
            self.judge_idle(target, guard, config, is_deployed && !target.is_named)
        });
        judging.buffer_unordered(4).collect::<()>().await;
        let mut verdict = self.verdict.borrow_mut();
        verdict.troubles.extend(trouble);
        if verdict.is_empty() {
            verdict.troubles.push(
                "None of the assembly's stacks exists, so there was nothing to guard.".to_owned(),
            );
        }
    }

    fn targets(&self) -> Result<Vec<Target>, String> {
        let Args { stacks, assembly, .. } = self.args;
        if !stacks.is_empty() {
            return Ok(stacks.iter().map(|name| Target::named(name, &self.home)).collect());
        }
        if !assembly.join("manifest.json").exists() {
            return Err(format!(
                "There was nothing to guard: {} holds no CDK assembly. Pass --stack or --assembly.",
                assembly.display()
            ));
        }
        let stacks = CdkStack::list(assembly).map_err(|error| error.to_string())?;
        Ok(stacks.iter().map(|stack| Target::of_assembly(stack, &self.home)).collect())
    }

    /// Follows one stack's operations until the tool has ended.
    async fn guard(&self, target: Target) -> Option<Idle> {
        let wait = self.args.policy.apply(Wait::latest(&target.name).timeout(LONGEST_OPERATION));
        let wait = if self.args.no_cancel { wait.strict() } else { wait.cancel_on_failure() };
        let (mut guard, mut is_idle, mut told) = (Guard::new(wait, self.began), true, None);
        let config =
            target.config(&self.home).await.map_err(|error| self.give_up(&target, &error)).ok()?;
        loop {
            self.pause_until(
                self.next_look.replace(self.next_look.get().max(Instant::now()) + PACE),
            )
            .await;
            let is_last = self.has_tool_ended.get();
            match guard.next(&config).await.map_err(|error| error.to_string()) {
                Ok(Some(wait)) => {
                    is_idle = false;
                    self.follow(&target, &wait, &config).await;
                }
                Ok(None) if is_last => return is_idle.then_some((target, guard, config)),
                Err(error) if is_last => {
                    self.give_up(&target, &error);
                    return None;
                }
                looked => {
                    if let Some(error) =
                        looked.err().filter(|error| told.replace(error.clone()).is_none())
                    {
                        print_note(
                            &mut Terminal::stderr(),
                            &format!("Stack {} cannot be guarded: {error}", target.name),
                        );
                    }
                    self.pause_until(Instant::now() + POLL).await;
                }
            }
        }
    }

    async fn pause_until(&self, time: Instant) {
        while Instant::now() < time && !self.has_tool_ended.get() {
            sleep(TICK.min(time - Instant::now())).await;
        }
    }

    async fn follow(&self, target: &Target, wait: &Wait, config: &SdkConfig) {
        self.verdict.borrow_mut().unfinished.push(target.name.clone());
        let mut out = Terminal::stderr();
        let mut ticker = Ticker::new(&mut out);
        let on_news = |news: News<'_>| match news {
            // The tool prints the events, and shows that it is alive.
            News::Event(_) | News::NestedEvent(..) => {}
            News::Progress(_) | News::Heartbeat(_) if !self.has_tool_ended.get() => {}
            news => ticker.print(news),
        };
        let followed = wait.follow(config, on_news).await;
        let mut verdict = self.verdict.borrow_mut();
        if let Some(index) = verdict.unfinished.iter().position(|name| *name == target.name) {
            verdict.unfinished.remove(index);
        }
        match followed {
            Ok(outcome) => {
                self.must_stop.set(
                    self.must_stop.get()
                        || (is_left_failing(&outcome) && !self.has_tool_ended.get()),
                );
                verdict.operations.push((target.name.clone(), outcome));
            }
            Err(error) => {
                drop(verdict);
                self.give_up(target, &error.to_string());
            }
        }
    }

    /// A rerun or a hotswap begins no operation, and must not turn red into green. Of a stack that
    /// `is_left_alone` beside others that were deployed, only a broken service counts.
    async fn judge_idle(
        &self,
        target: &Target,
        guard: &Guard,
        config: &SdkConfig,
        is_left_alone: bool,
    ) {
        let mut out = Terminal::stderr();
        let mut ticker = Ticker::new(&mut out);
        if let Some(wait) = guard.standing_failure().filter(|_| target.is_named) {
            self.follow(target, &wait, config).await;
        } else if guard.stack_id().is_some() {
            // The verdict gives the diagnosis a moment later.
            let on_news = |news: News<'_>| {
                if let News::Progress(_) = news {
                    ticker.print(news)
                }
            };
            match guard.judge_services(config, on_news).await {
                Ok(report) if is_left_alone && !report.has_problem() => {}
                Ok(report) => self.verdict.borrow_mut().idle.push((target.name.clone(), report)),
                Err(error) => self.give_up(target, &error.to_string()),
            }
        } else if target.is_named {
            let account = self
                .home
                .account()
                .await
                .map_or("this account".to_owned(), |id| format!("account {id}"));
            self.give_up(target, &format!("it does not exist in {account}"));
        }
    }

    fn give_up(&self, target: &Target, why: &str) {
        let trouble =
            format!("Stack {} could not be judged: {why} ({})", target.name, target.region);
        if !self.has_tool_ended.get() {
            print_note(&mut Terminal::stderr(), &trouble);
        }
        self.verdict.borrow_mut().troubles.push(trouble);
    }
}

/// Whether it has failed in a way that the tool does not see, and would wait out or build upon.
fn is_left_failing(outcome: &Outcome) -> bool {
    let status = outcome.status().unwrap_or_default();
    outcome.verdict() == stackhand_wait::Verdict::Failed
        && (status.ends_with("_IN_PROGRESS")
            || ["CREATE_COMPLETE", "UPDATE_COMPLETE"].contains(&status))
}
