//! What ECS does to a service in one tick.

use crate::Fate;
use crate::deployment::Rollout;
use crate::pace;
use crate::scene::Scene;
use crate::service::{Service, Status};
use crate::task::{Change, Task};
use crate::time::{MINUTE, Millis, NEVER, Timer};
use serde_json::Value;
use std::sync::Arc;

const BACKING_OFF: &str = "is unable to consistently start tasks successfully. For more \
    information, see the Troubleshooting section of the Amazon ECS Developer Guide.";

/// The number of failed tasks at which the circuit breaker fires.
fn breaker_threshold(breaker: &Value, desired: usize) -> u64 {
    let threshold = &breaker["thresholdConfiguration"];
    let value = threshold["value"].as_u64().unwrap_or(50);
    let share = (desired as u64).saturating_mul(value).div_ceil(100);
    match threshold["type"].as_str() {
        Some("COUNT") => value.max(1),
        Some("UNBOUNDED_PERCENT") => share.max(1),
        _ => share.clamp(3, 200),
    }
}

/// The tasks as an event lists them.
fn labels(scene: &Scene, tasks: &[usize]) -> String {
    let labels: Vec<_> = tasks.iter().take(10).map(|&index| scene.tasks[index].label()).collect();
    labels.join(" ")
}

/// How long old tasks stay once the new ones are in service: traffic shifting, then bake time.
fn bake_time(policy: &Value) -> Millis {
    let minutes = |value: &Value, default| value.as_u64().unwrap_or(default);
    let shifting = match policy["strategy"].as_str() {
        Some("BLUE_GREEN") => 0,
        Some("CANARY") => minutes(&policy["canaryConfiguration"]["canaryBakeTimeInMinutes"], 10),
        Some("LINEAR") => {
            let linear = &policy["linearConfiguration"];
            let steps =
                (100.0 / linear["stepPercent"].as_f64().unwrap_or(10.0).clamp(1.0, 100.0)).ceil();
            (steps as u64 - 1) * minutes(&linear["stepBakeTimeInMinutes"], 6)
        }
        _ => return minutes(&policy["bakeTimeInMinutes"], 0) * MINUTE,
    };
    (shifting + minutes(&policy["bakeTimeInMinutes"], 15)) * MINUTE
}

impl Service {
    /// When the bake that is under way ends.
    pub(crate) fn bake_ends(&self) -> Option<Millis> {
        let primary = self.deployments.get(self.primary)?;
        let is_baking = self.status == Status::Active
            && primary.rollout == Rollout::InProgress
            && !primary.has_succeeded()
            && !self.older().is_empty();
        Some(primary.in_service_since.filter(|_| is_baking)? + bake_time(self.policy()))
    }

    pub(crate) fn tick(&mut self, scene: &mut Scene) {
        let mut timer = Timer::new(scene.now);
        match self.status {
            Status::Draining { until } if timer.reached(until) => {
                self.status = Status::Inactive;
                self.deployments.iter_mut().for_each(|each| each.listed = false);
            }
            Status::Active => {
                self.age_tasks(scene, &mut timer);
                self.check_breaker(scene);
                self.scale(scene, &mut timer);
                self.finish(scene, &mut timer);
            }
            _ => {}
        }
        self.wake_at = timer.next;
    }

    fn age_tasks(&mut self, scene: &mut Scene, timer: &mut Timer) {
        let resets = self.policy()["deploymentCircuitBreaker"]["resetOnHealthyTask"] != false;
        let group = self.settings["loadBalancers"][0]["targetGroupArn"].as_str();
        let registration = group.map(|arn| format!("registered 1 targets in (target-group {arn})"));
        let (mut events, mut is_backing_off) = (Vec::new(), false);
        for deployment in &mut self.deployments {
            for &index in &deployment.tasks {
                let task = &mut scene.tasks[index];
                match task.age(timer) {
                    Some(Change::Started) => {
                        deployment.failed_starts = 0;
                        let event = task.fate.start_event.as_ref().map(|it| task.event(it));
                        events.extend(event.or_else(|| registration.clone()));
                    }
                    Some(Change::Ready) if resets => deployment.failed_tasks = 0,
                    Some(Change::Condemned) => deployment.replacements_due += 1,
                    Some(Change::Died) => {
                        events.extend(task.fate.event.as_ref().map(|it| task.event(it)));
                        if task.is_condemned {
                            events.push(format!("has stopped 1 running tasks: {}.", task.label()));
                        }
                        if task.fate.is_failure() {
                            scene.evidence.task_failures.push(scene.now);
                            let never_ran = task.ran_at().is_none();
                            let in_progress = deployment.rollout == Rollout::InProgress;
                            deployment.failed_starts += u64::from(never_ran);
                            deployment.failed_tasks += u64::from(never_ran || in_progress);
                        }
                        let round = self.desired.max(1) as u64;
                        let pause = pace::relaunch(deployment.failed_starts / round);
                        deployment.next_launch_at = scene.now + pause;
                        is_backing_off |= pause >= pace::ANNOUNCED_BACK_OFF;
                    }
                    _ => {}
                }
            }
            deployment.tasks.retain(|&index| scene.tasks[index].is_wanted());
        }
        events.extend(is_backing_off.then(|| BACKING_OFF.to_owned()));
        for event in events {
            self.announce(scene, &event);
        }
    }

    fn check_breaker(&mut self, scene: &mut Scene) {
        let breaker = &self.settings["deploymentConfiguration"]["deploymentCircuitBreaker"];
        let primary = &mut self.deployments[self.primary];
        if breaker["enable"] != true
            || primary.rollout != Rollout::InProgress
            || primary.failed_tasks < breaker_threshold(breaker, self.desired)
        {
            return;
        }
        let reason = "ECS deployment circuit breaker: tasks failed to start.";
        if primary.has_succeeded() {
            // The target of a rollback has failed too, and there is nowhere left to go.
            primary.rollout = Rollout::Failed;
            primary.reason = reason.to_owned();
            self.end_rollback("ROLLBACK_FAILED", scene.now);
        } else {
            let roll_back = breaker["rollback"] == true;
            self.fail(scene, reason, roll_back);
        }
    }

    /// Brings the primary deployment to the desired count.
    fn scale(&mut self, scene: &mut Scene, timer: &mut Timer) {
        let primary = &self.deployments[self.primary];
        let have = primary.tasks.len() - primary.condemned(&scene.tasks);
        if have > self.desired {
            self.stop_tasks(scene, self.primary, have - self.desired);
            timer.again();
        }
        let primary = &self.deployments[self.primary];
        let missing = self.desired.saturating_sub(have);
        if missing == 0
            || primary.rollout == Rollout::Failed
            || !timer.reached(primary.next_launch_at)
        {
            return;
        }
        if let Some(block) = scene.placement.as_ref().filter(|it| !timer.reached(it.until)).cloned()
        {
            return self.complain(scene, timer, &block.event, block.repeats);
        }
        let room = self.make_room(scene, missing);
        if room == 0 && self.deployments[self.primary].ready(&scene.tasks) == have {
            let event = "was unable to stop or start tasks during a deployment because of the \
                service deployment configuration. Update the minimumHealthyPercent or \
                maximumPercent value and try again.";
            self.complain(scene, timer, event, true);
        }
        if room > 0 {
            self.launch(scene, room);
            timer.again();
        }
    }

    fn complain(&mut self, scene: &mut Scene, timer: &mut Timer, event: &str, repeats: bool) {
        let primary = &mut self.deployments[self.primary];
        if timer.reached(primary.next_complaint_at) {
            primary.next_complaint_at = if repeats { scene.now + MINUTE } else { NEVER };
            self.announce(scene, event);
            timer.again();
        }
    }

    /// How many of `wanted` tasks fit under `maximumPercent`, after stopping the old ones that
    /// `minimumHealthyPercent` can spare.
    fn make_room(&mut self, scene: &mut Scene, wanted: usize) -> usize {
        if self.policy()["strategy"].as_str().is_some_and(|strategy| strategy != "ROLLING") {
            return wanted;
        }
        let hundredfold =
            |field: &str| self.desired * self.policy()[field].as_u64().unwrap_or(100) as usize;
        let ceiling = (hundredfold("maximumPercent") / 100).max(self.desired);
        let floor = hundredfold("minimumHealthyPercent").div_ceil(100);
        let mut total: usize = self.deployments.iter().map(|each| each.tasks.len()).sum();
        total -= self.deployments[self.primary].condemned(&scene.tasks);
        let ready: usize = self.deployments.iter().map(|each| each.ready(&scene.tasks)).sum();
        let mut spare = ready.saturating_sub(floor);
        for index in self.older().into_iter().rev() {
            let older = &self.deployments[index];
            let ready = older.ready(&scene.tasks);
            let unready = older.tasks.len() - ready;
            let count = (total + wanted).saturating_sub(ceiling).min(unready + ready.min(spare));
            self.stop_tasks(scene, index, count);
            spare -= count.saturating_sub(unready);
            total -= count;
        }
        ceiling.saturating_sub(total).min(wanted)
    }

    fn launch(&mut self, scene: &mut Scene, count: usize) {
        let primary = &mut self.deployments[self.primary];
        for _ in 0..count {
            let index = scene.tasks.len();
            let fate = scene.scripts.draw(&primary.origin.definition, &mut primary.script);
            scene.tasks.push(Task::new(index, primary.origin.clone(), fate, scene.now));
            primary.tasks.push(index);
            self.tasks.push(index);
        }
        let launched = labels(scene, &primary.tasks[primary.tasks.len() - count..]);
        let started = format!("has started {count} tasks: {launched}.");
        let event = match std::mem::take(&mut primary.replacements_due).min(count) {
            0 => started,
            due => format!("{started} Amazon ECS replaced {due} tasks due to an unhealthy status."),
        };
        self.steady = false;
        self.announce(scene, &event);
    }

    /// Scales a deployment in by `count`, sparing tasks in service for as long as possible.
    pub(crate) fn stop_tasks(&mut self, scene: &mut Scene, deployment: usize, count: usize) {
        let deployment = &mut self.deployments[deployment];
        let reason = format!("Scaling activity initiated by (deployment {})", deployment.id);
        let cause = Arc::new(Fate::ending(0, "ServiceSchedulerInitiated", &reason));
        deployment
            .tasks
            .sort_by_key(|&index| (!scene.tasks[index].ready, scene.tasks[index].is_condemned));
        let stopped = deployment.tasks.split_off(deployment.tasks.len().saturating_sub(count));
        for &index in &stopped {
            scene.tasks[index].stop(cause.clone(), scene.now);
        }
        if !stopped.is_empty() {
            deployment.drained_at = scene.now + pace::DEPLOYMENT_DRAINING;
            let (count, tasks) = (stopped.len(), labels(scene, &stopped));
            self.announce(scene, &format!("has stopped {count} running tasks: {tasks}."));
        }
    }

    /// Retires older deployments and completes the primary one, each when its time has come.
    fn finish(&mut self, scene: &mut Scene, timer: &mut Timer) {
        let early = &self.policy()["earlySuccessCriteria"];
        let percent = early["healthyPercent"].as_u64().filter(|_| early["enable"] == true);
        let enough = (self.desired * percent.unwrap_or(100) as usize).div_ceil(100);
        let defers_cleanup =
            percent.is_some() && early["sourceServiceRevisionCleanup"] == "DEFERRED";
        let (older, bake) = (self.older(), bake_time(self.policy()));

        let primary = &mut self.deployments[self.primary];
        let ready = primary.ready(&scene.tasks);
        if ready < enough || primary.rollout == Rollout::Failed {
            return;
        }
        let since = *primary.in_service_since.get_or_insert(scene.now);
        if !older.is_empty() && !primary.has_succeeded() && !timer.reached(since + bake) {
            return;
        }
        if !defers_cleanup || ready == self.desired {
            for index in older {
                self.stop_tasks(scene, index, usize::MAX);
                let old = &mut self.deployments[index];
                let emptied_at = *old.emptied_at.get_or_insert(scene.now);
                old.listed = !timer.reached(old.drained_at.max(emptied_at + pace::EMPTY_DRAINING));
            }
        }
        let alone = self.older().is_empty();
        if self.deployments[self.primary].rollout == Rollout::InProgress
            && (alone || defers_cleanup)
        {
            self.complete(scene);
        }
        if alone && ready == self.desired && !self.steady {
            self.steady = true;
            self.announce(scene, "has reached a steady state.");
        }
    }

    fn complete(&mut self, scene: &mut Scene) {
        let primary = &mut self.deployments[self.primary];
        primary.rollout = Rollout::Completed;
        primary.reason = format!("ECS deployment {} completed.", primary.id);
        primary.completed_at = Some(scene.now);
        primary.updated_at = scene.now;
        if !primary.has_succeeded() {
            primary.finish_record("SUCCESSFUL", scene.now);
        }
        let event = format!("(deployment {}) deployment completed.", primary.id);
        self.end_rollback("ROLLBACK_SUCCESSFUL", scene.now);
        self.announce(scene, &event);
    }

    fn end_rollback(&mut self, status: &'static str, now: Millis) {
        for deployment in &mut self.deployments {
            if deployment.record.status == "ROLLBACK_IN_PROGRESS" {
                deployment.finish_record(status, now);
            }
        }
    }

    /// The listed deployments other than the primary one, oldest first.
    pub(crate) fn older(&self) -> Vec<usize> {
        let all = 0..self.deployments.len();
        all.filter(|&index| index != self.primary && self.deployments[index].listed).collect()
    }
}
