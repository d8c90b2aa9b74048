//! EventBridge rules and Scheduler schedules, each of which ticks once a minute.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use stackhand::host::WakeUp;
use stackhand::{mins, secs};

use super::refusal::Refusal;

const RULE_INPUT_LIMIT: usize = 8192;
const SCHEDULE_INPUT_LIMIT: usize = 256 * 1024;
const MOST_TARGETS: usize = 5;
const LONGEST_NAME: usize = 64;
/// The first tick comes at any time within the first minute.
const FIRST_TICK: Duration = secs(40);

/// Rules by name. A schedule is kept as a rule with one target.
#[derive(Clone, Default)]
pub struct Rules(BTreeMap<String, Rule>);

#[derive(Clone)]
struct Rule {
    next_tick: SystemTime,
    /// Each target's input, by its id.
    targets: BTreeMap<String, String>,
}

fn check_length(text: &str, limit: usize, message: &'static str) -> Result<(), Refusal> {
    if text.len() > limit { Err(Refusal::invalid(message)) } else { Ok(()) }
}

impl Rules {
    /// PutRule. It leaves an existing rule as it is.
    pub fn put_rule(&mut self, name: &str, now: SystemTime) -> Result<(), Refusal> {
        check_length(name, LONGEST_NAME, "The name is too long.")?;
        self.ensure(name, now + FIRST_TICK);
        Ok(())
    }

    /// PutTargets, for one target.
    pub fn put_target(&mut self, rule: &str, id: &str, input: &str) -> Result<(), Refusal> {
        check_length(id, LONGEST_NAME, "The id is too long.")?;
        check_length(input, RULE_INPUT_LIMIT, "The input is too long.")?;
        let targets = self.targets_mut(rule)?;
        if targets.len() >= MOST_TARGETS && !targets.contains_key(id) {
            return Err(Refusal::new("LimitExceededException", "The rule has too many targets."));
        }
        targets.insert(id.to_owned(), input.to_owned());
        Ok(())
    }

    /// ListTargetsByRule and GetSchedule: each input, by its target's id.
    pub fn targets(&self, name: &str) -> Result<&BTreeMap<String, String>, Refusal> {
        self.0.get(name).map(|rule| &rule.targets).ok_or(Refusal::NOT_FOUND)
    }

    /// RemoveTargets, for one target.
    pub fn remove_target(&mut self, rule: &str, id: &str) -> Result<(), Refusal> {
        self.targets_mut(rule)?.remove(id);
        Ok(())
    }

    /// DeleteRule. It succeeds if there is no such rule.
    pub fn delete_rule(&mut self, name: &str) -> Result<(), Refusal> {
        if self.targets(name).is_ok_and(|targets| !targets.is_empty()) {
            return Err(Refusal::invalid("The rule has targets."));
        }
        self.0.remove(name);
        Ok(())
    }

    /// CreateSchedule.
    pub fn create_schedule(
        &mut self,
        name: &str,
        input: &str,
        now: SystemTime,
    ) -> Result<(), Refusal> {
        check_length(name, LONGEST_NAME, "The name is too long.")?;
        check_length(input, SCHEDULE_INPUT_LIMIT, "The input is too long.")?;
        if self.0.contains_key(name) {
            return Err(Refusal::new("ConflictException", "The schedule exists."));
        }
        self.ensure(name, now + FIRST_TICK);
        self.update_schedule(name, input)
    }

    /// UpdateSchedule.
    pub fn update_schedule(&mut self, name: &str, input: &str) -> Result<(), Refusal> {
        check_length(input, SCHEDULE_INPUT_LIMIT, "The input is too long.")?;
        *self.targets_mut(name)? = [(String::new(), input.to_owned())].into();
        Ok(())
    }

    /// DeleteSchedule.
    pub fn delete_schedule(&mut self, name: &str) -> Result<(), Refusal> {
        self.0.remove(name).map(drop).ok_or(Refusal::NOT_FOUND)
    }

    /// Puts a stored input back, whatever the limits. A rule that this makes ticks at once.
    pub fn restore(&mut self, name: &str, id: &str, input: &str, now: SystemTime) {
        self.ensure(name, now).targets.insert(id.to_owned(), input.to_owned());
    }

    /// Takes the inputs whose tick has come.
    pub fn take_due(&mut self, now: SystemTime) -> Vec<String> {
        let mut ticks = Vec::new();
        for rule in self.0.values_mut().filter(|rule| rule.next_tick <= now) {
            while rule.next_tick <= now {
                rule.next_tick += mins(1);
            }
            ticks.extend(rule.targets.values().cloned());
        }
        ticks
    }

    /// When an input is next delivered, if any ever is.
    pub fn next_tick(&self) -> Option<SystemTime> {
        let armed = self.0.values().filter(|rule| !rule.targets.is_empty());
        armed.map(|rule| rule.next_tick).min()
    }

    /// Every rule and schedule.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The inputs that would resume an operation. A note only removes itself.
    pub fn operations(&self) -> impl Iterator<Item = &str> {
        let inputs = self.0.values().flat_map(|rule| rule.targets.values());
        inputs.map(String::as_str).filter(|it| !WakeUp::parse(it).is_ok_and(|it| it.is_note()))
    }

    /// Whether a rule has no target, so that no tick will ever remove it.
    pub fn has_abandoned_rule(&self) -> bool {
        self.0.values().any(|rule| rule.targets.is_empty())
    }

    fn ensure(&mut self, name: &str, next_tick: SystemTime) -> &mut Rule {
        self.0.entry(name.to_owned()).or_insert(Rule { next_tick, targets: BTreeMap::new() })
    }

    fn targets_mut(&mut self, name: &str) -> Result<&mut BTreeMap<String, String>, Refusal> {
        self.0.get_mut(name).map(|rule| &mut rule.targets).ok_or(Refusal::NOT_FOUND)
    }
}
