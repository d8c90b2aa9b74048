//! EventBridge rules and Scheduler schedules named `stackhand-*`, with their limits.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use stackhand::host::{MOST_SLOTS, WakeUp};
use stackhand::{mins, secs};
use tokio::time::Instant;

use crate::{Call, Reply};

const RULE_INPUT_LIMIT: usize = 8192;
const SCHEDULE_INPUT_LIMIT: usize = 256 * 1024;
/// The first tick comes at any time within the first minute.
const FIRST_TICK: Duration = secs(40);
const OURS: &str = "stackhand-";

#[derive(Default)]
pub(crate) struct Schedules {
    by_name: BTreeMap<String, Schedule>,
    /// Every input that was stored, since the driver last took them.
    pub(crate) inputs: Vec<String>,
}

struct Schedule {
    next_tick: Instant,
    /// By id. A Scheduler schedule has one, with an empty id.
    targets: BTreeMap<String, Value>,
}

/// Scheduler is a REST API, so its requests do not carry their operation's name.
pub(super) fn name_operation(call: &mut Call) {
    if call.service == "scheduler" && call.path.starts_with("/schedules/") {
        let verb = match call.operation.split(' ').next() {
            Some("POST") => "Create",
            Some("PUT") => "Update",
            Some("DELETE") => "Delete",
            _ => "Get",
        };
        call.operation = format!("{verb}Schedule");
    }
}

impl Schedules {
    fn stored(&self) -> impl Iterator<Item = &str> {
        self.by_name.values().flat_map(Schedule::inputs)
    }

    pub(crate) fn will_tick(&self) -> bool {
        self.stored().next().is_some()
    }

    /// Whether anything but notes is stored. A note removes itself, and resumes nothing.
    pub(crate) fn has_operation(&self) -> bool {
        self.stored().any(|input| !WakeUp::parse(input).is_ok_and(|stored| stored.is_note()))
    }

    /// Whether a rule has no target, so that nothing will ever remove it.
    pub(crate) fn has_abandoned_rule(&self) -> bool {
        self.by_name.values().any(|schedule| schedule.targets.is_empty())
    }

    /// The inputs to deliver now.
    pub(crate) fn due(&mut self) -> Vec<String> {
        let mut ticks = Vec::new();
        for schedule in self.by_name.values_mut().filter(|it| it.next_tick <= Instant::now()) {
            while schedule.next_tick <= Instant::now() {
                schedule.next_tick += mins(1);
            }
            ticks.extend(schedule.inputs().map(str::to_owned));
        }
        ticks
    }

    /// Puts a stored operation back, to tick at once.
    pub(crate) fn restore(&mut self, stored: &WakeUp, input: &str) {
        let id = stored.slot().id();
        let target = json!({"Id": id, "Arn": "function", "RoleArn": "role", "Input": input});
        let fresh = Schedule { next_tick: Instant::now(), targets: BTreeMap::new() };
        self.by_name.entry(stored.name()).or_insert(fresh).targets.insert(id, target);
    }

    pub(super) fn serve(&mut self, call: &Call) -> Option<Reply> {
        if !["events", "scheduler"].contains(&call.service.as_str()) {
            return None;
        }
        let request = call.json();
        let name = request["Name"]
            .as_str()
            .or(request["Rule"].as_str())
            .or(call.path.strip_prefix("/schedules/"));
        let name = name.filter(|name| name.starts_with(OURS))?;
        Some(match self.apply(&call.operation, name, &request) {
            Ok(answer) => Reply::json(answer),
            Err((code, message)) => Reply::error(code, message),
        })
    }

    fn apply(
        &mut self,
        operation: &str,
        name: &str,
        request: &Value,
    ) -> Result<Value, (&'static str, &'static str)> {
        let invalid = |why| Err(("ValidationException", why));
        let (target, limit) = match operation {
            "PutTargets" => (&request["Targets"][0], RULE_INPUT_LIMIT),
            _ => (&request["Target"], SCHEDULE_INPUT_LIMIT),
        };
        if let Some(input) = target["Input"].as_str() {
            self.inputs.push(input.to_owned());
            if input.len() > limit {
                return invalid("The input is too long.");
            }
        }
        let id = target["Id"].as_str().unwrap_or_default().to_owned();
        let only_target = || BTreeMap::from([(id.clone(), target.clone())]);
        let fresh = |targets| Schedule { next_tick: Instant::now() + FIRST_TICK, targets };
        match (operation, self.by_name.get_mut(name)) {
            _ if name.len() > 64 || id.len() > 64 => return invalid("The name is too long."),
            ("PutRule", None) => drop(self.by_name.insert(name.to_owned(), fresh(BTreeMap::new()))),
            ("CreateSchedule", None) => {
                drop(self.by_name.insert(name.to_owned(), fresh(only_target())))
            }
            ("CreateSchedule", Some(_)) => {
                return Err(("ConflictException", "The schedule exists."));
            }
            ("PutRule", Some(_)) | ("DeleteRule", None) => {}
            (_, None) => return Err(("ResourceNotFoundException", "It does not exist.")),
            ("PutTargets", Some(Schedule { targets, .. })) => {
                if targets.len() >= MOST_SLOTS && !targets.contains_key(&id) {
                    return Err(("LimitExceededException", "The rule has too many targets."));
                }
                targets.insert(id, target.clone());
            }
            ("UpdateSchedule", Some(schedule)) => schedule.targets = only_target(),
            ("ListTargetsByRule", Some(rule)) => {
                return Ok(json!({"Targets": Vec::from_iter(rule.targets.values())}));
            }
            ("GetSchedule", Some(schedule)) => {
                return Ok(json!({"Target": schedule.targets.values().next()}));
            }
            ("RemoveTargets", Some(rule)) => rule.targets.retain(|id, _| request["Ids"][0] != *id),
            ("DeleteRule", Some(rule)) if !rule.targets.is_empty() => {
                return invalid("The rule has targets.");
            }
            ("DeleteRule" | "DeleteSchedule", Some(_)) => drop(self.by_name.remove(name)),
            _ => return Err(("UnknownOperationException", "The test kit does not serve this.")),
        }
        Ok(json!({"ScheduleArn": name}))
    }
}

impl Schedule {
    fn inputs(&self) -> impl Iterator<Item = &str> {
        self.targets.values().filter_map(|target| target["Input"].as_str())
    }
}
