//! A template, checked whole before anything runs, with its resources in dependency order.

mod conditions;
mod functions;
mod outline;
mod parameters;
mod resolver;
pub(crate) mod stand_in;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use crate::document::{Map, Node, Value, check_keys};
use crate::environment::Environment;
use crate::error::{Checked, Remark};
use parameters::Parameter;
pub(crate) use parameters::share_secrets;
use resolver::{Resolver, Truth};

const ATTRIBUTES: [&str; 10] = [
    "Type",
    "Properties",
    "Condition",
    "DependsOn",
    "Metadata",
    "CreationPolicy",
    "UpdatePolicy",
    "DeletionPolicy",
    "UpdateReplacePolicy",
    "Version",
];

/// The properties whose references still hold a SAM resource up. SAM moves others, such as `Events`,
/// to resources of their own, so those may point back without making a cycle.
const KEPT_BY_SAM: [&str; 7] =
    ["DefinitionBody", "Environment", "Layers", "Parameters", "Policies", "Role", "VpcConfig"];

/// One resource whose condition holds.
#[derive(Clone, Debug)]
pub(crate) struct Resource {
    pub(crate) name: String,
    pub(crate) type_name: String,
    /// As written, on the line of the resource's name if there are none.
    pub(crate) properties: Node,
    pub(crate) deletion_policy: Option<String>,
    pub(crate) replace_policy: Option<String>,
    pub(crate) line: usize,
    /// The resources that it refers to or depends on.
    pub(crate) uses: BTreeSet<String>,
    /// Whether a stand-in decided its condition.
    is_guess: bool,
}

/// What `Ref` and `Fn::GetAtt` give for a resource that has had its turn.
#[derive(Clone, Debug)]
pub(crate) struct Made {
    pub(crate) id: Value,
    pub(crate) attributes: BTreeMap<String, String>,
}

#[derive(Debug)]
pub(crate) struct Template {
    pub(crate) env: Environment,
    pub(crate) resources: Vec<Resource>,
    pub(crate) notes: Vec<Remark>,
    /// Each `Fn::GetAtt`: its line, resource and attribute.
    pub(crate) attribute_uses: Vec<(usize, String, String)>,
    pub(crate) parameters: IndexMap<String, Parameter>,
    /// Each resource's type, and the parameters without a value that decide its properties or
    /// whether it exists.
    pub(crate) wanted: Vec<(String, BTreeSet<String>)>,
    /// The type of each resource whose condition does not hold, and a remark that says so.
    pub(crate) left_out: Vec<(String, Remark)>,
    /// Whether CloudFormation may find resources, conditions or references that are not seen here.
    pub(crate) may_hide_resources: bool,
    root: Node,
    conditions: BTreeMap<String, Truth>,
    /// Whether a macro such as SAM's rewrites the template, and may add to it.
    has_macros: bool,
    /// Whether one of them is not AWS's, and so may rewrite anything.
    has_own_macros: bool,
}

impl Template {
    /// `notes` are those from reading `root`.
    pub(crate) fn new(
        mut root: Node,
        mut notes: Vec<Remark>,
        env: &Environment,
        given: &BTreeMap<String, String>,
    ) -> Checked<Self> {
        let loops = outline::drop_loops(&mut root);
        let has_loops = !loops.is_empty();
        notes.extend(loops);
        let transforms = root.get("Transform").map_or(&[][..], Node::one_or_many);
        let has_macros = has_loops
            || transforms.iter().any(|name| name.text("") != Ok("AWS::LanguageExtensions"));
        let has_own_macros =
            transforms.iter().any(|name| !name.text("").is_ok_and(|it| it.starts_with("AWS::")));
        outline::check(&root, has_macros)?;
        let parameters = parameters::bind(root.get("Parameters"), given, &mut notes)?;
        let mut template = Self {
            env: env.clone(),
            resources: Vec::new(),
            notes,
            attribute_uses: Vec::new(),
            parameters,
            wanted: Vec::new(),
            left_out: Vec::new(),
            may_hide_resources: has_loops || has_own_macros,
            root,
            conditions: BTreeMap::new(),
            has_macros,
            has_own_macros,
        };

        let nothing_made = BTreeMap::new();
        let mut resolver = Resolver::new(&template, &nothing_made);
        for (name, node) in template.section("Conditions") {
            resolver.named_condition(name, node.line)?;
        }
        let (mut resources, mut wanted, mut hides_listener) = (Vec::new(), Vec::new(), false);
        let mut left_out = Vec::new();
        for (name, node) in template.section("Resources") {
            resolver.has_guessed = false;
            let (resource, parameters) = resolver.aside(|it| read_resource(it, name, node));
            let resource = resource?;
            let type_name = node.get("Type").map_or(Ok(""), |it| it.text("Type"))?;
            let is_ecs = outline::is_ecs(type_name);
            let mut unknown = parameters.iter().filter(|it| !template.parameters.contains_key(*it));
            if let Some(condition) = unknown.next().filter(|_| is_ecs) {
                return Err(node.remark(format!(
                    "{name} depends on {condition}, which is not declared; if a Transform adds \
                     that condition, rehearse the expanded template"
                )));
            }
            if let (None, Some(condition)) = (&resource, node.get("Condition")) {
                let truth = if resolver.has_guessed { "is taken to be" } else { "is" };
                let text = format!("{name}'s condition {} {truth} false", condition.text("")?);
                if is_ecs && resolver.has_guessed {
                    resolver.notes.push(condition.remark(format!("{text}, so it is left out")));
                }
                left_out.push((type_name.to_owned(), condition.remark(text)));
            }
            resources.extend(resource);
            hides_listener |= type_name.contains("::Listener") && resolver.has_guessed;
            wanted.push((type_name.to_owned(), parameters));
        }
        for (_, output) in template.section("Outputs") {
            if resolver.applies(output)?.holds {
                resolver.reveal(
                    output.get("Value").ok_or_else(|| output.remark("this output has no Value"))?,
                )?;
            }
        }
        let Resolver { conditions, notes, attribute_uses, has_unexpanded, .. } = resolver;
        (template.wanted, template.left_out) = (wanted, left_out);
        template.may_hide_resources |= has_unexpanded || hides_listener;
        template.resources = in_order(resources)?;
        (template.conditions, template.attribute_uses) = (conditions, attribute_uses);
        template.notes.extend(notes);
        Ok(template)
    }

    /// A resource's properties with every function worked out: first with stand-ins for `NoEcho`
    /// values, and then with the values themselves, which no message may quote.
    pub(crate) fn properties(
        &self,
        resource: &Resource,
        made: &BTreeMap<String, Made>,
    ) -> Checked<(Node, Node)> {
        let mut resolver = Resolver::new(self, made);
        resolver.has_guessed = resource.is_guess;
        Ok((resolver.resolve(&resource.properties)?, resolver.reveal(&resource.properties)?))
    }

    /// The first of those, with a stand-in for whatever rests on a guess.
    pub(crate) fn certain_properties(
        &self,
        resource: &Resource,
        made: &BTreeMap<String, Made>,
    ) -> Node {
        let mut resolver = Resolver::new(self, made);
        resolver.shuns_guesses = true;
        let is_doubtful = self.doubt(resource).is_some();
        let properties = resolver.resolve(&resource.properties).ok().filter(|_| !is_doubtful);
        properties.unwrap_or(Node::new(resource.line, Value::Unknown(String::new())))
    }

    /// Why nothing about a resource is certain, if that is so.
    pub(crate) fn doubt(&self, resource: &Resource) -> Option<&'static str> {
        let macros = self.has_own_macros.then_some("a macro may rewrite it");
        macros.or(resource.is_guess.then_some("its condition is a guess"))
    }

    /// The resources that CloudFormation finishes before it starts on this one.
    pub(crate) fn dependencies(&self, name: &str) -> BTreeSet<&str> {
        let mut found = BTreeSet::new();
        for resource in self.resources.iter().rev() {
            if resource.name == name || found.contains(resource.name.as_str()) {
                found.extend(resource.uses.iter().map(String::as_str));
            }
        }
        found
    }

    /// The resources that wait for this one.
    pub(crate) fn dependants(&self, name: &str) -> BTreeSet<&str> {
        let mut found = BTreeSet::new();
        for resource in &self.resources {
            if resource.uses.iter().any(|used| used == name || found.contains(used.as_str())) {
                found.insert(resource.name.as_str());
            }
        }
        found
    }

    /// Where the parameters are, or would be, declared.
    pub(crate) fn parameters_line(&self) -> usize {
        self.root.get("Parameters").unwrap_or(&self.root).line
    }

    fn section(&self, name: &str) -> impl Iterator<Item = (&String, &Node)> {
        self.root.get(name).and_then(|section| section.map("").ok()).into_iter().flatten()
    }

    fn entry(&self, section: &str, name: &str) -> Option<&Node> {
        self.root.get(section)?.get(name)
    }
}

fn read_resource(
    resolver: &mut Resolver<'_>,
    name: &str,
    node: &Node,
) -> Checked<Option<Resource>> {
    let template = resolver.template;
    if !(1..=255).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Err(
            node.remark(format!("the resource name {name:?} must be 1 to 255 letters and digits"))
        );
    }
    if template.parameters.contains_key(name) {
        return Err(node.remark(format!("{name} names both a parameter and a resource")));
    }
    let attributes = node.map(name)?;
    if !template.has_macros {
        check_keys(attributes, &ATTRIBUTES, "resource attribute")?;
    }
    let type_name =
        node.get("Type").ok_or_else(|| node.remark(format!("{name} has no Type")))?.text("Type")?;
    let truth = resolver.applies(node)?;
    if !resolver.rely_on(&truth) {
        return Ok(None);
    }
    resolver.needs.clear();
    let properties =
        node.get("Properties").cloned().unwrap_or(Node::new(node.line, Value::Map(Map::new())));
    let mut rehearsed = properties.map("Properties")?.clone();
    // No rehearsal calls the function that a token names.
    if let Some(token) = rehearsed.shift_remove("ServiceToken") {
        resolver.aside(|resolver| resolver.resolve(&token)).0?;
    }
    if type_name.starts_with("AWS::Serverless::") {
        let moved = rehearsed.extract_if(.., |key, _| !KEPT_BY_SAM.contains(&key.as_str()));
        let moved = Value::Map(moved.collect());
        resolver.reveal(&Node::new(properties.line, moved))?;
        resolver.needs.clear();
    }
    resolver.reveal(&Node::new(properties.line, Value::Map(rehearsed)))?;
    for other in node.get("DependsOn").map_or(&[][..], Node::one_or_many) {
        resolver.resource(other.text("DependsOn")?, other.line)?;
    }
    let mut policy = |key: &str| match node.get(key) {
        Some(policy) => Ok(Some(resolver.resolve(policy)?.text(key)?.to_owned())),
        None => Ok(None),
    };
    Ok(Some(Resource {
        name: name.to_owned(),
        type_name: type_name.to_owned(),
        properties,
        deletion_policy: policy("DeletionPolicy")?,
        replace_policy: policy("UpdateReplacePolicy")?,
        line: node.line,
        uses: std::mem::take(&mut resolver.needs),
        is_guess: truth.is_guess,
    }))
}

/// Dependencies first, and otherwise as written, except that a cluster and its default capacity go
/// as soon as they can: a service may use them without a reference.
fn in_order(mut waiting: Vec<Resource>) -> Checked<Vec<Resource>> {
    waiting.sort_by_key(|Resource { type_name, .. }| {
        !type_name.ends_with("Cluster") && !type_name.contains("CapacityProvider")
    });
    let (mut ordered, mut done) = (Vec::new(), BTreeSet::new());
    while let Some(index) = waiting.iter().position(|resource| resource.uses.is_subset(&done)) {
        let ready = waiting.remove(index);
        done.insert(ready.name.clone());
        ordered.push(ready);
    }
    // Whatever is left waits for something that is left, so following the needs must come round.
    let mut path: Vec<&Resource> = Vec::new();
    let mut next = waiting.first();
    while let Some(resource) = next {
        if let Some(start) = path.iter().position(|earlier| earlier.name == resource.name) {
            let names: Vec<&str> =
                path[start..].iter().chain([&resource]).map(|step| step.name.as_str()).collect();
            return Err(Remark::new(
                resource.line,
                format!("circular dependency: {}", names.join(" -> ")),
            ));
        }
        path.push(resource);
        next = waiting.iter().find(|other| resource.uses.contains(&other.name));
    }
    Ok(ordered)
}

#[cfg(test)]
mod tests;
