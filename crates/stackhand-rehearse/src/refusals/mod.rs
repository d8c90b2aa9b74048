//! What ECS is certain to refuse, judged from the template alone.

mod containers;
mod fargate;
mod listeners;

use self::containers::Containers;
use self::listeners::Attachment;
use crate::deployed::{Deployed, TARGET_GROUP, TASK_DEFINITION, find};
use crate::error::Remark;
use crate::fact::Fact;
use crate::ours::{Kind, NATIVE_SERVICE};
use crate::plan::Plan;
use crate::template::Resource;

/// One resource's surroundings in an operation.
pub(crate) struct Inspector<'a> {
    pub(crate) plan: &'a Plan,
    /// What the operation has reached.
    pub(crate) reached: &'a [Deployed],
    /// What the stack held before it.
    pub(crate) before: &'a [Deployed],
    pub(crate) notes: &'a mut Vec<Remark>,
}

impl<'a> Inspector<'a> {
    /// Every reason for which ECS would refuse to make or change `subject`.
    pub(crate) fn refusals(&mut self, subject: &Deployed) -> Vec<Remark> {
        let facts = subject.facts();
        match self.plan.kind(&subject.resource) {
            None if subject.resource.type_name == TASK_DEFINITION => {
                let containers = Containers::of(&subject.resource.name, facts);
                let mut found = containers.map(|it| it.check(facts)).unwrap_or_default();
                found.extend(containers::misspelling(facts));
                if fargate::is_required_by(facts) {
                    found.extend(fargate::check(facts));
                }
                found
            }
            // ECS refuses the same of a service that no handler of ours makes.
            None if subject.resource.type_name == NATIVE_SERVICE => self.user(subject),
            None | Some(Kind::Cluster(_)) => Vec::new(),
            Some(_) => self.user(subject),
        }
    }

    /// A service or a task.
    fn user(&mut self, user: &Deployed) -> Vec<Remark> {
        let (facts, Resource { name, line, .. }) = (user.facts(), &user.resource);
        if let Some(doubt) = self.plan.template.doubt(&user.resource) {
            let text = format!("{name} is not checked for what ECS would refuse, since {doubt}");
            self.notes.push(Remark::new(*line, text));
        }
        let (definition, is_on_fargate) = (self.definition(user), self.is_on_fargate(facts));
        let mut found = definition.map(|it| launch(facts, it, is_on_fargate)).unwrap_or_default();
        found.extend(self.target_groups(user, definition));
        found
    }

    fn definition(&self, user: &Deployed) -> Option<&'a Deployed> {
        let reference = user.facts().get("TaskDefinition");
        find(self.reached, TASK_DEFINITION, reference).or_else(|| {
            // A bare family means its latest revision, which is the template's if that comes first.
            let (family, earlier) =
                (reference.text()?, self.plan.template.dependencies(&user.resource.name));
            self.reached.iter().rfind(|it| {
                it.resource.type_name == TASK_DEFINITION
                    && it.facts().get("Family").text() == Some(family)
                    && earlier.contains(it.resource.name.as_str())
            })
        })
    }

    fn is_on_fargate(&self, user: Fact<'_>) -> bool {
        let (launch_type, own) = (user.get("LaunchType"), user.get("CapacityProviderStrategy"));
        if !launch_type.is_absent() || !own.is_absent() {
            return launch_type.is("FARGATE") || has_fargate(own);
        }
        let clusters = self.reached.iter().filter(|it| it.resource.type_name.ends_with("Cluster"));
        clusters
            .filter(|it| Some(it.id()) == user.get("Cluster").label())
            .any(|it| has_fargate(it.facts().get("DefaultCapacityProviderStrategy")))
    }

    fn target_groups(&mut self, service: &Deployed, definition: Option<&Deployed>) -> Vec<Remark> {
        let facts = service.facts();
        let mode = definition.and_then(|it| network_mode(it.facts()));
        // Nothing else runs on Fargate, or takes subnets.
        let mode =
            mode.or((self.is_on_fargate(facts) || subnets(facts).is_known()).then_some("awsvpc"));
        let mut found = Vec::new();
        for arn in facts.get("LoadBalancers").items().map(|it| it.get("TargetGroupArn")) {
            let Some(group) = find(self.reached, TARGET_GROUP, arn) else { continue };
            found.extend(mode.and_then(|mode| target_type(group, mode)));
            // Another stack may have attached a group that was there before.
            if find(self.before, TARGET_GROUP, arn).is_none() {
                match listeners::attachment(self.plan, &service.resource, &group.resource, arn.line)
                {
                    Attachment::Plausible => {}
                    Attachment::Unordered(note) => self.notes.push(note),
                    Attachment::Missing(refusal) => found.push(refusal),
                }
            }
        }
        found
    }
}

fn has_fargate(strategy: Fact<'_>) -> bool {
    let mut providers = strategy.items().map(|it| it.get("CapacityProvider"));
    providers.any(|name| matches!(name.text(), Some("FARGATE" | "FARGATE_SPOT")))
}

fn subnets(user: Fact<'_>) -> Fact<'_> {
    user.get("NetworkConfiguration").get("AwsvpcConfiguration")
}

/// A definition without containers is a stub, whose defaults say nothing.
fn network_mode(definition: Fact<'_>) -> Option<&str> {
    let mode = definition.get("NetworkMode");
    if definition.get("ContainerDefinitions").is_absent() {
        mode.text()
    } else {
        mode.text_or("bridge")
    }
}

/// Holds a service or a task against its task definition.
fn launch(user: Fact<'_>, definition: &Deployed, is_on_fargate: bool) -> Vec<Remark> {
    let (name, defined) = (&definition.resource.name, definition.facts());
    let mut found = Vec::new();
    match network_mode(defined) {
        Some("awsvpc") if subnets(user).is_absent() => {
            let text = format!(
                "{name} has NetworkMode awsvpc, which needs a NetworkConfiguration with an \
                 AwsvpcConfiguration"
            );
            found.push(Remark::new(subnets(user).line, text));
        }
        Some(mode) if mode != "awsvpc" && subnets(user).is_known() => {
            let text =
                format!("NetworkConfiguration needs NetworkMode awsvpc, but {name} has {mode}");
            found.push(Remark::new(user.get("NetworkConfiguration").line, text));
        }
        _ => {}
    }
    // A definition that asks for Fargate itself has been held to these rules.
    if is_on_fargate && !fargate::is_required_by(defined) {
        let of_definition = |it: Remark| Remark::new(it.line, format!("in {name}, {}", it.text));
        found.extend(fargate::check(defined).into_iter().map(of_definition));
    }
    let Some(containers) = Containers::of(name, defined) else { return found };
    for entry in user.get("LoadBalancers").items().chain(user.get("ServiceRegistries").items()) {
        let container = entry.get("ContainerName");
        found.extend(containers.check_name(container));
        found.extend(containers.check_port(container, entry.get("ContainerPort")));
    }
    for entry in user.get("Overrides").get("ContainerOverrides").items() {
        found.extend(containers.check_name(entry.get("Name")));
    }
    let connect = user.get("ServiceConnectConfiguration");
    let connected = connect.get("Services").items().filter(|_| connect.get("Enabled").is("true"));
    for entry in connected.chain(user.get("VpcLatticeConfigurations").items()) {
        found.extend(containers.check_port_name(entry.get("PortName")));
    }
    found
}

fn target_type(group: &Deployed, mode: &str) -> Option<Remark> {
    let given = group.facts().get("TargetType");
    let (has, needs) =
        (given.text_or("instance")?, if mode == "awsvpc" { "ip" } else { "instance" });
    let text = format!(
        "target group {} has TargetType {has}{}, but NetworkMode {mode} needs {needs}",
        group.resource.name,
        if given.is_absent() { " by default" } else { "" }
    );
    (has != needs).then(|| Remark::new(given.line, text))
}
