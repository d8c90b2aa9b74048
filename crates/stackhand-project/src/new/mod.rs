//! `stackhand new`.

mod library;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use self::library::{Library, LibraryArgs};
use crate::error::{Error, Result};
use crate::schema::{Kind, Schema, TypeName};
use crate::{generate, package};

/// First segments that the registry refuses.
const RESERVED: [&str; 6] = ["Alexa", "Amazon", "AMZN", "AWS", "Custom", "Dev"];
const LIBRARY_CRATES: [&str; 3] = ["stackhand", "stackhand-lambda", "stackhand-test"];
/// CloudFormation's limit on the type of a custom resource.
const MAX_CUSTOM_TYPE: usize = 60;

/// Each file's name and text. `.in` is dropped from a name, and only keeps cargo from acting on the file.
macro_rules! templates {
    ($folder:literal: $($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../../templates/", $folder, $path)))),*]
    };
}

const SCHEMA: &str = include_str!("../../templates/schema.json");
const GITIGNORE: &str = include_str!("../../templates/gitignore");
const TEMPLATES: &[(&str, &str)] = templates!("":
    "Cargo.toml.in",
    "README.md",
    "template.yaml",
    "inputs/inputs_1_create.json",
    "inputs/inputs_1_invalid.json",
    "inputs/inputs_1_update.json",
    "src/fake_logs.rs",
    "src/handler.rs",
    "src/main.rs",
    "src/tests.rs",
);
const HOOK_TEMPLATES: &[(&str, &str)] = templates!("hook/":
    "Cargo.toml.in",
    "README.md",
    "template.yaml",
    // Named with its placeholder, so that the sources beside it compile as they are.
    "{{slug}}.json",
    "inputs/inputs_1_invalid_pre_create.json",
    "inputs/inputs_1_invalid_pre_update.json",
    "inputs/inputs_1_pre_create.json",
    "inputs/inputs_1_pre_update.json",
    "src/handler.rs",
    "src/main.rs",
    "src/tests.rs",
);

/// Start a resource or a hook: a crate with a schema, a working handler, tests and a SAM template
#[derive(clap::Parser, Debug)]
pub struct NewArgs {
    /// The type's name, such as Acme::Thing::Widget
    type_name: TypeName,
    /// Where the crate goes [default: the type name, as in acme-thing-widget]
    folder: Option<PathBuf>,
    /// Start a CloudFormation hook, which checks resources before they are provisioned
    #[arg(long)]
    hook: bool,
    #[command(flatten)]
    library: LibraryArgs,
}

/// Writes a new project. If any of its files exists already, nothing is written.
///
/// ```
/// let folder = tempfile::tempdir()?;
/// let line = ["new", "Acme::Thing::Widget", folder.path().to_str().unwrap()];
/// let args: stackhand_project::NewArgs = clap::Parser::parse_from(line);
/// stackhand_project::new(&args)?;
/// assert!(folder.path().join("src/handler.rs").is_file());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn new(args: &NewArgs) -> std::result::Result<String, Error> {
    let type_name = &args.type_name;
    let organization = type_name.organization();
    let kind = if args.hook { Kind::Hook } else { Kind::Resource };
    // A Lambda hook's alias may not even begin with these letters.
    let is_bad_alias = args.hook && organization.to_ascii_lowercase().starts_with("aws");
    if is_bad_alias || RESERVED.iter().any(|name| name.eq_ignore_ascii_case(organization)) {
        let hint = if args.hook { "" } else { ". The project serves a Custom:: type too" };
        return Err(Error::new(format!(
            "{organization} is reserved by CloudFormation; start the type name with your \
             organization's{hint}"
        )));
    }
    let library = args.library.locate()?;
    let folder = args.folder.clone().unwrap_or_else(|| type_name.slug().into());
    write_all(&folder, &files(kind, type_name, &library)?)?;
    let folder = folder.display();
    Ok(format!(
        "Created {type_name} in {folder}, with the library from {library}.\n\
         Next: run `cargo test` there, then read its README.md."
    ))
}

fn files(kind: Kind, type_name: &TypeName, library: &Library) -> Result<Vec<(String, String)>> {
    let slug = type_name.slug();
    // A crate's name cannot start with a digit.
    let needs_prefix = slug.starts_with(|c: char| c.is_ascii_digit());
    let prefix = if needs_prefix { format!("{}-", kind.name()) } else { String::new() };
    let custom_type = format!("Custom::{}", type_name.resource());
    let mut values = vec![
        ("crate".to_owned(), format!("{prefix}{slug}")),
        ("custom_type".into(), custom_type.chars().take(MAX_CUSTOM_TYPE).collect()),
        ("model".into(), generate::root_name(type_name)),
        ("slug".into(), slug.clone()),
        ("type_name".into(), type_name.to_string()),
    ];
    values.extend(LIBRARY_CRATES.map(|name| (format!("source {name}"), library.dependency(name))));
    let fill = |template: &str| {
        let put = |text: String, (key, value): &(_, String)| {
            text.replace(&format!("{{{{{key}}}}}"), value)
        };
        values.iter().fold(template.to_owned(), put)
    };

    let templates = if kind == Kind::Hook { HOOK_TEMPLATES } else { TEMPLATES };
    let file = |(path, text): &(&str, &str)| (fill(path.trim_end_matches(".in")), fill(text));
    let mut files = Vec::from_iter(templates.iter().map(file));
    files.push((".gitignore".into(), fill(GITIGNORE)));
    files.push((".rpdk-config".into(), package::rpdk_config(kind, type_name)));
    if kind == Kind::Resource {
        let schema = Schema::parse(fill(SCHEMA))?;
        files.push(("src/model.rs".into(), generate::model(&schema)?));
        files.push((format!("{slug}.json"), schema.text));
    }
    Ok(files)
}

fn write_all(folder: &Path, files: &[(String, String)]) -> Result<()> {
    let paths = files.iter().map(|(path, _)| path.as_str());
    let taken: Vec<&str> =
        paths.filter(|path| folder.join(path).symlink_metadata().is_ok()).collect();
    if !taken.is_empty() {
        let problem =
            format!("already has {}. Nothing was written; name another folder", taken.join(", "));
        return Err(Error::in_file(folder, problem));
    }
    let mut written = Vec::new();
    for (path, contents) in files {
        let path = folder.join(path);
        let result = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| {
            let mut file = File::create_new(&path)?;
            written.push(path.clone());
            file.write_all(contents.as_bytes())
        });
        if let Err(error) = result {
            // Half a project would make the next try refuse.
            written.iter().for_each(|path| drop(fs::remove_file(path)));
            return Err(Error::in_file(&path, format!("cannot be written: {error}")));
        }
    }
    Ok(())
}
