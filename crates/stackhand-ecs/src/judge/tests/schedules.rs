//! Seeded deployments at many paces, against a handler, a wait that comes late, and a single look.

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 200;

/// One launch. It runs from `start`, and is healthy from `ready` unless it has ended by then.
struct Life {
    launch: i64,
    start: i64,
    ready: i64,
    end: Option<i64>,
}

struct Schedule {
    desired: i32,
    lives: Vec<Life>,
    /// The old deployment drains from the first time that all tasks are healthy until this much later.
    drain: i64,
}

impl Schedule {
    /// `run` says for how long a slot's nth task runs: less than zero if it never starts, `None` for good.
    fn new(rng: &mut Rng, mut run: impl FnMut(&mut Rng, u32) -> Option<i64>) -> Self {
        let (desired, first) = (rng.i32(1..=12), rng.i64(0..=105));
        let (starting, warming, relaunch) = (rng.i64(10..=60), rng.i64(1..=90), rng.i64(0..=60));
        let mut lives = Vec::new();
        for _ in 0..desired {
            let mut launch = first + rng.i64(0..=3);
            for round in 0..12 {
                let start = launch + starting;
                let end = run(rng, round).map(|run| start + run);
                lives.push(Life { launch, start, ready: start + warming, end });
                let Some(end) = end else { break };
                launch = end + relaunch;
            }
        }
        Self { desired, lives, drain: rng.i64(0..=300) }
    }

    fn count(&self, second: i64, from: fn(&Life) -> i64) -> i32 {
        let lasts = |life: &&Life| from(life) <= second && life.end.is_none_or(|end| second < end);
        self.lives.iter().filter(lasts).count() as i32
    }

    /// The seconds at which the last task became healthy.
    fn healthy_at(&self) -> impl Iterator<Item = i64> {
        let moments = self.lives.iter().map(|life| life.ready);
        moments.filter(|at| self.count(*at, |life| life.ready) == self.desired)
    }

    fn show(&self, scene: &mut Scene, now: i64) -> Status {
        let healthy = self.healthy_at().min().filter(|at| *at <= now);
        let completed = healthy.map(|at| at + self.drain).filter(|at| *at <= now);
        let steady = completed.into_iter().flat_map(|completed| {
            let is_healthy = self.count(completed, |life| life.ready) == self.desired;
            let later = self.healthy_at().filter(move |at| *at > completed);
            later.chain(is_healthy.then_some(completed)).map(|at| (at, STEADY))
        });
        let launches = self.lives.iter().map(|life| (life.launch, STARTED));
        let mut events: Vec<_> = launches.chain(steady).filter(|(at, _)| *at <= now).collect();
        events.sort_by_key(|(at, _)| -at);
        let events = events.iter().take(100).map(|(at, text)| event(*at, text));
        scene.service = service().desired_count(self.desired).set_events(Some(events.collect()));

        let up = self.count(now, |life| life.start);
        let pending = self.count(now, |life| life.launch) - up;
        scene.ours = Scene::complete().ours.running_count(up).pending_count(pending);
        if completed.is_none() {
            let old = elder(if healthy.is_some() { 0 } else { self.desired });
            scene.service = scene.service.clone().deployments(old);
            scene.ours = scene.ours.clone().rollout_state(DeploymentRolloutState::InProgress);
        }
        (scene.running, scene.stopped) = (Vec::new(), Vec::new());
        for life in &self.lives {
            match life.end.filter(|end| *end <= now) {
                Some(end) if end <= life.start => {
                    scene.stopped.push(unstarted(life.launch, end).build())
                }
                Some(end) => {
                    let task =
                        crash(end).created_at(date(life.launch)).started_at(date(life.start));
                    scene.stopped.push(task.build());
                }
                None if life.start <= now => scene.running.push(running(life.start).build()),
                None => {}
            }
        }
        scene.at(now)
    }

    fn verdict(&self, mut scene: Scene, from: i64, every: usize) -> Option<Phase> {
        let mut phases = (from..2000).step_by(every).map(|now| self.show(&mut scene, now).phase());
        phases.find(|phase| *phase != Phase::Underway)
    }
}

#[test]
fn a_deployment_that_is_healthy_after_one_bad_round_is_never_failed() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let share = rng.f32() * 1.5;
        let schedule = Schedule::new(rng, |rng, round| {
            (round == 0 && rng.f32() < share).then(|| rng.i64(-5..=150))
        });
        let (late, every) = (rng.i64(0..600), rng.usize(5..=60));
        let verdicts = [
            schedule.verdict(Scene::starting(), 0, every),
            schedule.verdict(Scene::starting().for_onlooker(), late, every),
        ];
        assert_eq!(verdicts, [Some(Phase::Done); 2], "seed {seed}");
        let look = schedule.show(&mut Scene::starting().for_one_look(), late);
        assert_ne!(look.phase(), Phase::Failed, "seed {seed}");
    }
}

#[test]
fn a_crash_loop_within_the_soak_is_never_passed() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let longest = rng.i64(1..60);
        let schedule = Schedule::new(rng, |rng, _| Some(rng.i64(longest / 2..=longest)));
        let (late, every) = (rng.i64(0..120), rng.usize(5..=15));
        let verdicts = [
            schedule.verdict(Scene::starting(), 0, every),
            schedule.verdict(Scene::starting().for_onlooker(), late, every),
        ];
        assert_eq!(verdicts, [Some(Phase::Failed); 2], "seed {seed}");
        let look = schedule.show(&mut Scene::starting().for_one_look(), rng.i64(0..600));
        assert_ne!(look.phase(), Phase::Done, "seed {seed}");
    }
}
