//! A CDK cloud assembly: the folder that `cdk synth` writes, usually `cdk.out`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::Error;
use crate::error::suggestion;

const MANIFEST: &str = "manifest.json";
/// A manifest can hold a stack trace for every construct.
const MAX_MEGABYTES: u64 = 256;

/// One stack of a CDK app.
///
/// ```
/// let error = stackhand_rehearse::CdkStack::find("src", None).unwrap_err();
/// assert!(error.to_string().starts_with("src: this folder has no manifest.json"));
/// ```
#[derive(Clone, Debug)]
pub struct CdkStack {
    /// Its name in CloudFormation.
    pub name: String,
    /// Its region, unless the app leaves that open.
    pub region: Option<String>,
    /// Its account, unless the app leaves that open.
    pub account: Option<String>,
    /// The role that reads its account, perhaps with `${AWS::Partition}` and its like in the ARN.
    pub lookup_role: Option<String>,
    /// Its template's file.
    pub template: PathBuf,
    id: String,
    path: String,
    dependencies: Vec<String>,
}

#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    artifacts: BTreeMap<String, Artifact>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Artifact {
    #[serde(rename = "type")]
    kind: String,
    display_name: Option<String>,
    /// `aws://ACCOUNT/REGION`.
    environment: Option<String>,
    #[serde(default)]
    dependencies: Vec<String>,
    #[serde(default)]
    properties: Properties,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Properties {
    template_file: Option<String>,
    stack_name: Option<String>,
    directory_name: Option<String>,
    lookup_role: Option<Role>,
}

#[derive(Deserialize)]
struct Role {
    arn: String,
}

impl CdkStack {
    /// Every stack of the assembly in `folder`, those of its stages included.
    pub fn list(folder: impl AsRef<Path>) -> Result<Vec<Self>, Error> {
        let (mut stacks, mut seen) = (Vec::new(), BTreeSet::new());
        let mut folders = vec![folder.as_ref().to_owned()];
        while let Some(folder) = folders.pop() {
            if !seen.insert(folder.canonicalize().unwrap_or_else(|_| folder.clone())) {
                continue;
            }
            for (id, artifact) in read(&folder)?.artifacts {
                let Properties { template_file, stack_name, directory_name, lookup_role } =
                    artifact.properties;
                let within = |name: Option<String>, key: &str| {
                    let lacking = || about(&folder.join(MANIFEST), format!("{id} has no {key}"));
                    name.map(|name| folder.join(name)).ok_or_else(lacking)
                };
                match artifact.kind.as_str() {
                    "cdk:cloud-assembly" => folders.push(within(directory_name, "directoryName")?),
                    "aws:cloudformation:stack" => stacks.push(Self {
                        template: within(template_file, "templateFile")?,
                        account: part_of(artifact.environment.as_deref(), 2),
                        region: part_of(artifact.environment.as_deref(), 3),
                        lookup_role: lookup_role.map(|role| role.arn),
                        dependencies: artifact.dependencies,
                        path: artifact.display_name.unwrap_or_else(|| id.clone()),
                        name: stack_name.unwrap_or_else(|| id.clone()),
                        id,
                    }),
                    _ => {}
                }
            }
        }
        stacks.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(stacks)
    }

    /// The stack with this path, name or artifact id, or else the assembly's only stack.
    pub fn find(folder: impl AsRef<Path>, wanted: Option<&str>) -> Result<Self, Error> {
        let (folder, all) = (folder.as_ref(), Self::list(&folder)?);
        let having = |test: &dyn Fn(&Self, &str) -> bool| -> Vec<&Self> {
            all.iter().filter(|stack| wanted.is_none_or(|wanted| test(stack, wanted))).collect()
        };
        // Stages may share a stack's name, but never its path.
        let mut found = having(&|stack, wanted| stack.path() == wanted || stack.path == wanted);
        if found.is_empty() {
            found = having(&|stack, wanted| stack.name == wanted || stack.id == wanted);
        }
        let listed = |stacks: &[&Self]| {
            stacks.iter().map(|stack| stack.path()).collect::<Vec<_>>().join(", ")
        };
        let cause = match (&found[..], wanted) {
            ([only], _) => return Ok((*only).clone()),
            _ if all.is_empty() => "this assembly holds no stack".to_owned(),
            ([], Some(wanted)) => format!(
                "no stack among {} is named {wanted}{}",
                listed(&all.iter().collect::<Vec<_>>()),
                suggestion(wanted, all.iter().map(Self::path))
            ),
            (several, _) => format!("choose a stack with --stack NAME: {}", listed(several)),
        };
        Err(about(folder, cause))
    }

    /// Its place in the app, such as `Prod/Shop`.
    pub fn path(&self) -> &str {
        // CDK adds a name that differs, in brackets.
        self.path.split_once(" (").map_or(&self.path, |(path, _)| path)
    }

    /// Whether the CDK deploys `other` before it.
    pub fn depends_on(&self, other: &Self) -> bool {
        self.dependencies.contains(&other.id)
    }
}

fn part_of(environment: Option<&str>, index: usize) -> Option<String> {
    environment?
        .split('/')
        .nth(index)
        .filter(|part| !part.starts_with("unknown-"))
        .map(str::to_owned)
}

fn about(path: &Path, cause: impl AsRef<str>) -> Error {
    Error::about(&path.display().to_string(), cause)
}

fn read(folder: &Path) -> Result<Manifest, Error> {
    let path = folder.join(MANIFEST);
    if !path.exists() {
        let cause = "give a template, or the cdk.out that `cdk synth` writes";
        return Err(about(folder, format!("this folder has no {MANIFEST}; {cause}")));
    }
    serde_json::from_str(&stackhand_project::read_text_up_to(&path, MAX_MEGABYTES)?)
        .map_err(|error| about(&path, format!("not a CDK manifest: {error}")))
}
