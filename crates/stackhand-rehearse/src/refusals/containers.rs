//! A task definition's containers, and the names and ports by which others refer to them.

use crate::error::{Remark, suggestion};
use crate::fact::Fact;

const KEY: &str = "ContainerDefinitions";

/// The containers of the task definition whose logical id is `owner`.
pub(super) struct Containers<'a> {
    owner: &'a str,
    all: Vec<Fact<'a>>,
}

impl<'a> Containers<'a> {
    /// `None` for a stub, which lists none or does not name them.
    pub(super) fn of(owner: &'a str, definition: Fact<'a>) -> Option<Self> {
        let all: Vec<_> = definition.get(KEY).items().collect();
        let is_stub = all.iter().all(|container| container.get("Name").is_absent());
        (!is_stub).then_some(Self { owner, all })
    }

    /// What `RegisterTaskDefinition` refuses in them.
    pub(super) fn check(&self, definition: Fact<'_>) -> Vec<Remark> {
        let mut found = Vec::new();
        if self.all.iter().all(|container| container.get("Essential").is("false")) {
            let line = definition.get(KEY).line;
            found.push(Remark::new(line, "at least one container must be Essential"));
        }
        let mode = definition.get("NetworkMode").text();
        let Some(mode @ ("awsvpc" | "host")) = mode else { return found };
        for mapping in mappings(&self.all) {
            let host = mapping.get("HostPort");
            if let (Some(outer @ 1..), Some(inner)) =
                (host.number(), mapping.get("ContainerPort").number())
                && outer != inner
            {
                let text = format!(
                    "HostPort {outer} must equal ContainerPort {inner} under NetworkMode {mode}"
                );
                found.push(Remark::new(host.line, text));
            }
        }
        found
    }

    pub(super) fn check_name(&self, name: Fact<'_>) -> Option<Remark> {
        let (owner, wanted) = (self.owner, name.text()?);
        let names = self.all.iter().map(|container| container.get("Name").text());
        let names = names.collect::<Option<Vec<_>>>()?;
        if names.contains(&wanted) {
            return None;
        }
        let hint = match suggestion(wanted, &names) {
            hint if hint.is_empty() => format!(", only {}", names.join(", ")),
            hint => hint,
        };
        Some(Remark::new(name.line, format!("{owner} has no container named {wanted}{hint}")))
    }

    /// For a container that cannot be told, any container's port will do.
    pub(super) fn check_port(&self, name: Fact<'_>, port: Fact<'_>) -> Option<Remark> {
        let wanted = port.number()?;
        let is_named = |container: &&Fact<'_>| {
            name.text().is_some() && container.get("Name").text() == name.text()
        };
        let (candidates, who) = match self.all.iter().find(is_named) {
            Some(container) => (
                std::slice::from_ref(container),
                format!("container {} of {}", name.text()?, self.owner),
            ),
            None => (&self.all[..], self.owner.to_owned()),
        };
        // A range has no ContainerPort, and so leaves the matter open.
        let ports = mappings(candidates).map(|mapping| mapping.get("ContainerPort").number());
        let ports = ports.collect::<Option<Vec<_>>>()?;
        if ports.contains(&wanted) {
            return None;
        }
        let ports: Vec<_> = ports.iter().map(u32::to_string).collect();
        let has =
            if ports.is_empty() { String::new() } else { format!(", only {}", ports.join(", ")) };
        let text = format!("{who} has no ContainerPort {wanted} in its PortMappings{has}");
        Some(Remark::new(port.line, text))
    }

    pub(super) fn check_port_name(&self, name: Fact<'_>) -> Option<Remark> {
        let wanted = name.text()?;
        let names = mappings(&self.all).map(|mapping| mapping.get("Name").text_or(""));
        let names = names.collect::<Option<Vec<_>>>()?;
        let hint = suggestion(wanted, names.iter().filter(|name| !name.is_empty()));
        let text = format!("{} has no port named {wanted} in its PortMappings{hint}", self.owner);
        (!names.contains(&wanted)).then(|| Remark::new(name.line, text))
    }
}

/// A misspelt list of containers, which would pass for a stub and so escape every check.
pub(super) fn misspelling(definition: Fact<'_>) -> Option<Remark> {
    definition.entries().filter(|(key, _)| *key != KEY).find_map(|(key, value)| {
        let hint = suggestion(key, [KEY]);
        (!hint.is_empty()).then(|| Remark::new(value.line, format!("unknown property {key}{hint}")))
    })
}

fn mappings<'a>(containers: &[Fact<'a>]) -> impl Iterator<Item = Fact<'a>> {
    containers.iter().flat_map(|container| container.get("PortMappings").items())
}
