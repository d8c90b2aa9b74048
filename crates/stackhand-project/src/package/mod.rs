//! `stackhand package`.

mod binary;
mod extension;
mod roles;
mod targets;

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use serde_json::json;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use self::binary::{Binary, Build};
use self::extension::Extension;
pub(crate) use self::extension::Kind;
use self::targets::Targets;
use crate::error::{Error, Result};
use crate::project::{Project, json_files, replace_file};
use crate::schema::TypeName;

/// Write the zip that RegisterType takes, and a template for its roles
#[derive(clap::Args, Debug)]
pub struct PackageArgs {
    #[command(flatten)]
    project: Project,
    /// The handler, built for Linux on x86_64 [default: the crate's newest release build]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Where the two files go [default: stackhand/ in cargo's target folder]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

/// Packages a handler that is already built. The same inputs give the same bytes.
///
/// ```
/// #[derive(clap::Parser)]
/// struct Command {
///     #[command(flatten)]
///     args: stackhand_project::PackageArgs,
/// }
/// let line = ["package", "../../handlers/ecs-service", "--binary", "Cargo.toml"];
/// let command: Command = clap::Parser::parse_from(line);
/// let error = stackhand_project::package(&command.args).unwrap_err();
/// assert!(error.to_string().contains("cargo lambda build --release"));
/// ```
pub fn package(args: &PackageArgs) -> std::result::Result<String, Error> {
    let schema_path = args.project.any_schema_path()?;
    let schema = Extension::load(&schema_path)?;
    let roles = roles::roles(&schema).map_err(|e| Error::in_file(&schema_path, e))?;
    let build = || Build::of(&args.project.root()?);
    let binary = match &args.binary {
        Some(path) => Binary::load(path)?,
        None => Binary::load(&build()?.newest_release()?)?,
    };
    let out = match &args.out {
        Some(folder) => folder.clone(),
        None => build()?.target.join("stackhand"),
    };

    let slug = schema.type_name.slug();
    let (zip_path, roles_path) =
        (out.join(format!("{slug}.zip")), out.join(format!("{slug}-roles.yaml")));
    let test_folder = args.project.contract_test_folder()?;
    let targets = match schema.kind {
        Kind::Resource => Targets::default(),
        Kind::Hook => Targets::of(&schema.json, &test_folder)?,
    };
    replace_file(&zip_path, &archive(&schema, &binary, &test_folder, targets.entries)?)?;
    replace_file(&roles_path, roles.template.as_bytes())?;
    let mut report = vec![
        format!("Packaged {} as {}", binary.path.display(), schema.type_name),
        format!("Wrote {}", zip_path.display()),
        format!("Wrote {}", roles_path.display()),
    ];
    report.extend(roles.notes);
    report.extend(schema.warnings.iter().cloned().chain(targets.warnings));
    report.extend(binary.doubts(&schema).iter().map(|doubt| format!("warning: {doubt}")));
    Ok(report.join("\n"))
}

/// The settings file that both `cfn` and the registry read.
pub(crate) fn rpdk_config(kind: Kind, type_name: &TypeName) -> String {
    let settings = json!({
        "artifact_type": kind.name().to_ascii_uppercase(),
        "typeName": type_name.to_string(),
        "language": "rust",
        "runtime": "provided.al2023",
        "entrypoint": "bootstrap",
        "testEntrypoint": "bootstrap",
        // Without this the registry speaks protocol 1.0.0.
        "settings": { "protocolVersion": "2.0.0" },
    });
    format!("{settings:#}\n")
}

fn archive(
    schema: &Extension,
    binary: &Binary,
    test_folder: &Path,
    more: Vec<(String, Vec<u8>)>,
) -> Result<Vec<u8>> {
    let code =
        zipped([("bootstrap", binary.bytes.as_slice())], CompressionMethod::Deflated, 0o755)?;
    let metadata =
        json!({ "plugin-name": "rust", "plugin-tool-version": env!("CARGO_PKG_VERSION") });
    let mut entries: Vec<(String, Vec<u8>)> = vec![
        (".rpdk-config".into(), rpdk_config(schema.kind, &schema.type_name).into()),
        (".cfn_metadata.json".into(), metadata.to_string().into()),
        ("schema.json".into(), schema.text.clone().into()),
        ("handler.zip".into(), code),
    ];
    if let Some(configuration) = schema.json["typeConfiguration"].as_object() {
        let mut configuration = configuration.clone();
        let definitions = schema.json.get("definitions").cloned().unwrap_or_else(|| json!({}));
        configuration.insert("definitions".into(), definitions);
        configuration.insert("typeName".into(), schema.type_name.to_string().into());
        entries.push(("configuration-schema.json".into(), json!(configuration).to_string().into()));
    }
    for name in contract_test_files(test_folder)? {
        let path = test_folder.join(&name);
        entries.push((name, crate::read_text(&path)?.into()));
    }
    let entries =
        entries.iter().chain(&more).map(|(name, bytes)| (name.as_str(), bytes.as_slice()));
    zipped(entries, CompressionMethod::Stored, 0o644)
}

/// What the registry's own run of the contract tests reads.
fn contract_test_files(root: &Path) -> Result<Vec<String>> {
    let mut names = json_files(root, "inputs")?;
    names.extend(root.join("overrides.json").is_file().then(|| "overrides.json".to_owned()));
    Ok(names)
}

fn zipped<'a>(
    entries: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    method: CompressionMethod,
    mode: u32,
) -> Result<Vec<u8>> {
    let options = SimpleFileOptions::default().compression_method(method).unix_permissions(mode);
    let options = options.last_modified_time(zip::DateTime::default());
    let write = || {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, bytes) in entries {
            zip.start_file(name, options)?;
            zip.write_all(bytes)?;
        }
        zip.finish().map(Cursor::into_inner)
    };
    write().map_err(|e| Error::new(format!("cannot make the zip: {e}")))
}
