//! Lambda and the rules' ticks: queues, timeouts, retries, and the faults that a process meets.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::{Arc, LazyLock, Mutex};
use std::task::Poll;
use std::time::{Duration, SystemTime};

use aws_smithy_async::time::{SharedTimeSource, TimeSource};
use futures_util::FutureExt;
use stackhand::host::{Definition, Event, Handler, Invocation, Refusals, WakeUp};
use stackhand::{Code, Error, Result, mins, secs};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::schedule::{Call, Mishap};
use crate::widget::Widgets;
use crate::world::{Run, State, World};

/// The pause after each failed try of an event.
const RETRIES: [Duration; 2] = [mins(1), mins(2)];
const LATENCY: Duration = Duration::from_millis(40);
/// Only a rule that nothing removes ticks this often.
const MOST_TICKS: usize = 400;

static DEFINITION: LazyLock<Definition> = LazyLock::new(Definition::of::<Widgets>);

/// One invocation, which works for one request.
#[derive(Clone)]
pub(crate) struct Process {
    pub(crate) world: Arc<World>,
    pub(crate) request: usize,
    pub(crate) refusals: Arc<Refusals>,
    /// Its place among the runs.
    pub(crate) run: usize,
    health: Arc<Mutex<Health>>,
}

#[derive(Clone, Copy)]
enum Health {
    Running,
    StalledUntil(Instant),
    Dead,
}

#[derive(Debug)]
struct Clock(SystemTime, Instant);

impl TimeSource for Clock {
    fn now(&self) -> SystemTime {
        self.0 + self.1.elapsed()
    }
}

/// Delivers the rules' inputs until nothing more can happen.
pub(crate) async fn tick_until_rest(world: &Arc<World>) {
    let mut ticks = 0;
    while ticks < MOST_TICKS {
        let now = world.lock().now();
        let due = world.lock().platform.rules.take_due(now);
        for input in due {
            let request = world.lock().rule_owners[WakeUp::parse(&input).unwrap().slot().name()];
            enqueue(world, request, input, Duration::ZERO);
            ticks += 1;
        }
        let next_tick = world.lock().platform.rules.next_tick();
        match next_tick {
            Some(at) => {
                drop(timeout(at.duration_since(now).unwrap(), world.stirred.notified()).await)
            }
            None if world.lock().tasks == 0 => return,
            None => world.stirred.notified().await,
        }
    }
}

/// An asynchronous invocation.
pub(crate) fn enqueue(world: &Arc<World>, request: usize, event: String, delay: Duration) {
    let world = world.clone();
    world.lock().tasks += 1;
    spawn_local(async move {
        for pause in [delay].into_iter().chain(RETRIES) {
            sleep(pause).await;
            if Process::start(&world, request).invoke(&event).await {
                return world.end_task();
            }
        }
        world.lock().requests[request].has_exhausted_retries = true;
        world.end_task();
    });
}

impl Process {
    fn start(world: &Arc<World>, request: usize) -> Self {
        let mut state = world.lock();
        let (run, began) = (state.runs.len(), state.elapsed());
        state.runs.push(Run { request, began, ..Run::default() });
        let refusals = state.idle_processes.pop().unwrap_or_default();
        Self {
            world: world.clone(),
            request,
            refusals,
            run,
            health: Arc::new(Health::Running.into()),
        }
    }

    pub(crate) fn log(&self, state: &mut State, line: std::fmt::Arguments<'_>) {
        state.log(format_args!("  #{} in process {}: {line}", self.request, self.run));
    }

    /// Whether Lambda counts the invocation as a success.
    async fn invoke(self, event: &str) -> bool {
        let schedule = &self.world.schedule;
        let skew = schedule.skews[self.run % schedule.skews.len()];
        let (now, off) = (self.world.lock().now(), secs(skew.unsigned_abs()));
        let clock = Clock(if skew < 0 { now - off } else { now + off }, Instant::now());
        let invocation =
            Invocation::new(SharedTimeSource::new(clock), secs(schedule.function_timeout));
        let factory = || Ok(Arc::new(Widgets(self.clone())) as Arc<dyn Handler>);
        let mut work = pin!(async {
            match Event::parse(event)? {
                Event::Custom(event) => {
                    self.log(&mut self.world.lock(), format_args!("gets the request"));
                    event.handle(&DEFINITION, &factory, &self, &invocation).await
                }
                Event::WakeUp(tick) => {
                    self.log(&mut self.world.lock(), format_args!("gets a tick"));
                    self.world.lock().runs[self.run].is_tick = true;
                    tick.handle(&DEFINITION, &factory, &self, &invocation).await
                }
                Event::Registry(_) => unreachable!(),
            }
        });
        let run = async {
            loop {
                let until_mishap =
                    poll_fn(|task| match (work.poll_unpin(task), *self.health.lock().unwrap()) {
                        (Poll::Pending, Health::Running) => Poll::Pending,
                        ended => Poll::Ready(ended),
                    });
                match until_mishap.await {
                    (Poll::Ready(result), _) => return Some(result),
                    (_, Health::StalledUntil(thaw)) => sleep_until(thaw).await,
                    _ => return None,
                }
                *self.health.lock().unwrap() = Health::Running;
            }
        };
        let ended = timeout(secs(schedule.function_timeout), run).await.ok().flatten();
        let mut state = self.world.lock();
        match &ended {
            Some(Ok(())) => self.log(&mut state, format_args!("returns")),
            Some(Err(error)) => self.log(&mut state, format_args!("fails: {error}")),
            None => self.log(&mut state, format_args!("dies")),
        }
        state.idle_processes.extend(ended.is_some().then(|| self.refusals.clone()));
        matches!(ended, Some(Ok(())))
    }

    /// Makes a call to AWS, which has its `effect` unless a fault comes first.
    pub(crate) async fn call<T>(
        &self,
        call: Call,
        effect: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        let uses_table = matches!(call, Call::GetItem | Call::PutItem);
        let mishap = {
            let mut state = self.world.lock();
            let sent = &mut state.requests[self.request];
            let mishap = sent.fate.mishaps.iter().find(|(at, _)| *at == sent.calls).map(|it| it.1);
            sent.calls += 1;
            let run = &mut state.runs[self.run];
            run.has_tried_upload |= call == Call::Upload;
            run.was_slowed |= matches!(mishap, Some(Mishap::Slow(_)));
            run.has_stalled_in_events |= call == Call::StackEvents
                && matches!(mishap, Some(Mishap::StallBefore(_) | Mishap::StallAfter(_)));
            run.is_cut_off |= uses_table;
            run.has_failed_write |= call == Call::PutItem;
            match mishap {
                Some(Mishap::LostReply | Mishap::Slow(_)) => run.failed_calls.push(call),
                other => run.was_halted |= other.is_some(),
            }
            mishap.inspect(|mishap| self.log(&mut state, format_args!("{mishap:?} at {call:?}")))
        };
        match mishap {
            Some(Mishap::CrashBefore) => self.crash().await,
            Some(Mishap::StallBefore(time)) => self.stall(secs(time)).await,
            Some(Mishap::Slow(time)) => sleep(secs(time)).await,
            _ => sleep(LATENCY).await,
        }
        let result = {
            let mut state = self.world.lock();
            let result = self.check_outages(&mut state, call).and_then(|()| effect(&mut state));
            match &result {
                Ok(_) if matches!(call, Call::Upload | Call::ChangeWidget) => {}
                Ok(_) => self.log(&mut state, format_args!("{call:?}")),
                Err(error) => self.log(&mut state, format_args!("{call:?}: {:?}", error.code())),
            }
            result
        };
        match mishap {
            Some(Mishap::CrashAfter) => self.crash().await,
            Some(Mishap::StallAfter(time)) => self.stall(secs(time)).await,
            Some(Mishap::LostReply) => return Err(Error::new(Code::NetworkFailure, "No reply.")),
            _ => {}
        }
        if uses_table && result.is_ok() {
            let run = &mut self.world.lock().runs[self.run];
            run.has_failed_write &= call != Call::PutItem;
            run.has_read_table |= call == Call::GetItem;
            run.is_cut_off = run.has_failed_write;
        }
        result
    }

    fn check_outages(&self, state: &mut State, call: Call) -> Result<()> {
        let now = state.elapsed();
        let outage = state.requests.iter().find_map(|sent| {
            let outage = sent.fate.outage?;
            let from = sent.at + secs(outage.after);
            (outage.calls.contains(&call) && (from..from + secs(outage.lasts)).contains(&now))
                .then_some(outage)
        });
        let Some(outage) = outage else { return Ok(()) };
        state.runs[self.run].failed_calls.push(call);
        state.runs[self.run].was_denied_removal |= outage.is_denial && call == Call::RemoveTargets;
        if call == Call::Upload {
            state.requests[self.request].unreachable_at = Some(now);
        }
        Err(Error::new(
            if outage.is_denial { Code::AccessDenied } else { Code::Throttling },
            "Refused.",
        ))
    }

    async fn crash(&self) {
        *self.health.lock().unwrap() = Health::Dead;
        pending().await
    }

    async fn stall(&self, time: Duration) {
        *self.health.lock().unwrap() = Health::StalledUntil(Instant::now() + time);
        sleep(time).await;
    }
}
