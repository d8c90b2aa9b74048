//! `stackhand package`.

mod binary;
mod roles;
mod rules;
mod targets;

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use self::binary::{Binary, Build};
use crate::error::{Error, Result};
use crate::project::{Project, json_files, replace_file};
use crate::schema::{Kind, Schema, TypeName};

/// A file of the zip: its name and its bytes.
type Entry = (String, Vec<u8>);

/// Write the zip that RegisterType takes, and a template for its roles
#[derive(clap::Parser, Debug)]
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
/// let line = ["package", "../../handlers/ecs-service", "--binary", "Cargo.toml"];
/// let args: stackhand_project::PackageArgs = clap::Parser::parse_from(line);
/// let error = stackhand_project::package(&args).unwrap_err();
/// assert!(error.to_string().contains("cargo lambda build --release"));
/// ```
pub fn package(args: &PackageArgs) -> std::result::Result<String, Error> {
    let schema_path = args.project.schema_path()?;
    let schema = Schema::load(&schema_path)?;
    let in_schema = |error| Error::in_file(&schema_path, error);
    let warnings = schema.check().map_err(in_schema)?;
    rules::check(&schema).map_err(in_schema)?;
    let mut notes = Vec::new();
    let roles = roles::roles(&schema, &mut notes).map_err(in_schema)?;
    notes.extend(warnings);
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
    let mut entries = entries(&schema, &binary, &test_folder)?;
    if schema.kind == Kind::Hook {
        entries.extend(targets::entries(&schema.json, &test_folder, &mut notes)?);
    }
    replace_file(&zip_path, &zipped(&entries, CompressionMethod::Stored, 0o644)?)?;
    replace_file(&roles_path, roles.as_bytes())?;
    let mut report = vec![
        format!("Packaged {} as {}", binary.path.display(), schema.type_name),
        format!("Wrote {}", zip_path.display()),
        format!("Wrote {}", roles_path.display()),
    ];
    report.extend(notes);
    report.extend(binary.doubts(&schema.text).iter().map(|doubt| format!("warning: {doubt}")));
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

fn entries(schema: &Schema, binary: &Binary, test_folder: &Path) -> Result<Vec<Entry>> {
    let code = [("bootstrap".into(), binary.bytes.clone())];
    let metadata =
        json!({ "plugin-name": "rust", "plugin-tool-version": env!("CARGO_PKG_VERSION") });
    let mut entries: Vec<Entry> = vec![
        (".rpdk-config".into(), rpdk_config(schema.kind, &schema.type_name).into()),
        (".cfn_metadata.json".into(), metadata.to_string().into()),
        ("schema.json".into(), schema.text.clone().into()),
        ("handler.zip".into(), zipped(&code, CompressionMethod::Deflated, 0o755)?),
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
    Ok(entries)
}

/// What the registry's own run of the contract tests reads.
fn contract_test_files(root: &Path) -> Result<Vec<String>> {
    let mut names = json_files(root, "inputs")?;
    names.extend(root.join("overrides.json").is_file().then(|| "overrides.json".to_owned()));
    Ok(names)
}

fn zipped(entries: &[Entry], method: CompressionMethod, mode: u32) -> Result<Vec<u8>> {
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

fn items<'a>(object: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    object[key].as_array().into_iter().flatten()
}
