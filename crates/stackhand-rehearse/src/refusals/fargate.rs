//! What Fargate asks of a task definition.

use crate::error::Remark;
use crate::fact::Fact;

/// CPU units, and the memory that goes with them in GB.
const SIZES: [(u32, Memory); 8] = [
    (256, Memory::OneOf(&[0.5, 1.0, 2.0])),
    (512, Memory::Steps { from: 1, to: 4, step: 1 }),
    (1024, Memory::Steps { from: 2, to: 8, step: 1 }),
    (2048, Memory::Steps { from: 4, to: 16, step: 1 }),
    (4096, Memory::Steps { from: 8, to: 30, step: 1 }),
    (8192, Memory::Steps { from: 16, to: 60, step: 4 }),
    (16384, Memory::Steps { from: 32, to: 120, step: 8 }),
    (32768, Memory::OneOf(&[60.0, 120.0, 244.0])),
];

enum Memory {
    OneOf(&'static [f64]),
    Steps { from: u32, to: u32, step: u32 },
}

impl Memory {
    fn allows(&self, mebibytes: u32) -> bool {
        match *self {
            Self::OneOf(sizes) => sizes.contains(&(f64::from(mebibytes) / 1024.0)),
            Self::Steps { from, to, step } => {
                (from * 1024..=to * 1024).contains(&mebibytes)
                    && mebibytes.is_multiple_of(step * 1024)
            }
        }
    }

    fn describe(&self) -> String {
        match *self {
            Self::OneOf(sizes) => {
                let sizes: Vec<_> = sizes.iter().map(|size| (size * 1024.0).to_string()).collect();
                format!("one of {}", sizes.join(", "))
            }
            Self::Steps { from, to, step } => {
                format!("{} to {} in steps of {}", from * 1024, to * 1024, step * 1024)
            }
        }
    }
}

/// A plain number, or one of `unit`s, each of which is 1,024.
fn amount(fact: Fact<'_>, unit: &str) -> Option<u32> {
    let text = fact.text()?.trim().to_lowercase();
    match text.strip_suffix(unit) {
        Some(units) => units.trim().parse::<f64>().ok().map(|units| (units * 1024.0) as u32),
        None => text.parse().ok(),
    }
}

pub(super) fn is_required_by(definition: Fact<'_>) -> bool {
    definition.get("RequiresCompatibilities").items().any(|it| it.is("FARGATE"))
}

pub(super) fn check(definition: Fact<'_>) -> Vec<Remark> {
    let mut found = Vec::from_iter(size(definition));
    let containers = definition.get("ContainerDefinitions");
    // Without containers it is a stub, whose gaps say nothing.
    if containers.is_absent() {
        return found;
    }
    for key in ["Cpu", "Memory"].into_iter().filter(|key| definition.get(key).is_absent()) {
        found.push(Remark::new(definition.line, format!("Fargate needs a task-level {key}")));
    }
    let mode = definition.get("NetworkMode");
    if let Some(other) = mode.text_or("bridge").filter(|mode| *mode != "awsvpc") {
        found
            .push(Remark::new(mode.line, format!("Fargate needs NetworkMode awsvpc, not {other}")));
    }
    for logs in containers.items().map(|container| container.get("LogConfiguration")) {
        let prefix = logs.get("Options").get("awslogs-stream-prefix");
        if logs.get("LogDriver").is("awslogs") && prefix.is_absent() {
            let text = "Fargate needs awslogs-stream-prefix among the awslogs driver's Options";
            found.push(Remark::new(prefix.line, text));
        }
    }
    found
}

fn size(definition: Fact<'_>) -> Option<Remark> {
    let (cpu, memory) = (definition.get("Cpu"), definition.get("Memory"));
    let fits = |allowed: &Memory| amount(memory, "gb").is_some_and(|it| allowed.allows(it));
    let Some(with) = cpu.text() else {
        let text = format!("Memory {} is not a Fargate size with any Cpu", memory.text()?);
        return (!SIZES.iter().any(|(_, it)| fits(it))).then(|| Remark::new(memory.line, text));
    };
    let Some((_, allowed)) = SIZES.iter().find(|(it, _)| Some(*it) == amount(cpu, "vcpu")) else {
        let known = SIZES.map(|(units, _)| units.to_string()).join(", ");
        let text = format!("Cpu {with} is not a Fargate size; use one of {known}");
        return Some(Remark::new(cpu.line, text));
    };
    let (given, allowed_text) = (memory.text()?, allowed.describe());
    let text = format!("Memory {given} is not a Fargate size with Cpu {with}; use {allowed_text}");
    (!fits(allowed)).then(|| Remark::new(memory.line, text))
}
