//! `stackhand generate`.
//!
//! The generator is our own because typify derives a `Debug` that prints property values.

mod names;
mod render;
mod shapes;

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::project::{Project, replace_file};
use crate::read_text;
use crate::schema::{Kind, Schema};

/// Write a resource's Rust model from its schema
#[derive(clap::Parser, Debug)]
pub struct GenerateArgs {
    #[command(flatten)]
    project: Project,
    /// Where the model goes [default: src/model.rs in the crate]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Write nothing, and exit with 1 if the model does not match the schema
    #[arg(long)]
    check: bool,
}

/// Writes the model, or with `--check` compares it. A file that was not generated is never replaced.
///
/// ```
/// let line = ["generate", "../../handlers/ecs-service", "--check"];
/// let args: stackhand_project::GenerateArgs = clap::Parser::parse_from(line);
/// assert!(stackhand_project::generate(&args)?.ends_with("is up to date"));
/// # Ok::<(), stackhand_project::Error>(())
/// ```
pub fn generate(args: &GenerateArgs) -> std::result::Result<String, Error> {
    let schema_path = args.project.schema_path()?;
    let schema = Schema::load(&schema_path)?;
    if schema.kind == Kind::Hook {
        let advice = "is a hook's schema, and a hook has no model to generate. Declare the \
            properties that it reads as structs of your own";
        return Err(Error::in_file(&schema_path, advice));
    }
    // The model first: where both fail, it names the place better.
    let model = model(&schema).map_err(|e| Error::in_file(&schema_path, e))?;
    let warnings = schema.check().map_err(|e| Error::in_file(&schema_path, e))?;
    let report = |outcome: String| [vec![outcome], warnings].concat().join("\n");
    let out = match &args.out {
        Some(out) => out.clone(),
        None => args.project.root()?.join("src").join("model.rs"),
    };
    let old = if out.exists() { read_text(&out)? } else { String::new() };
    let (out_name, schema_name) = (out.display(), schema_path.display());
    if old == model {
        return Ok(report(format!("{out_name} is up to date")));
    }
    if args.check {
        return Err(Error::failed_check(format!(
            "{out_name} does not match {schema_name}; run `stackhand generate`"
        )));
    }
    if !old.trim().is_empty() && !old.contains(render::MARK) {
        let advice = "was not written by `stackhand generate`; move it away, or pass --out";
        return Err(Error::in_file(&out, advice));
    }
    replace_file(&out, model.as_bytes())?;
    Ok(report(format!("Wrote {out_name}")))
}

/// The source of the model.
pub(crate) fn model(schema: &Schema) -> Result<String> {
    Ok(render::file(&schema.type_name, &shapes::structs(schema)?))
}

/// The name of the model's outermost struct.
pub(crate) fn root_name(type_name: &crate::schema::TypeName) -> String {
    names::Names::default().for_struct(type_name.resource())
}
