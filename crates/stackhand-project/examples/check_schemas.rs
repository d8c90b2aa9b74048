//! Puts every schema in a folder through `generate` and through the run time's validation, and
//! prints what either refuses. `scripts/check-schemas` runs it: a process for each would be slow.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser;
use serde_json::json;
use stackhand::Code;
use stackhand::host::Schema;
use stackhand_project::{GenerateArgs, generate};

#[derive(Parser)]
struct Arguments {
    folder: PathBuf,
}

fn main() -> Result<(), Box<dyn Error>> {
    let models = tempfile::tempdir()?;
    for entry in fs::read_dir(Arguments::parse().folder)? {
        let path = entry?.path();
        let verdicts = json!({
            "file": path.file_name().map(|name| name.to_string_lossy()),
            "generate": generate_refusal(&path, &models.path().join("model.rs")),
            "run time": run_time_refusal(&fs::read_to_string(&path)?),
        });
        println!("{verdicts}");
    }
    Ok(())
}

fn generate_refusal(schema: &Path, out: &Path) -> Option<String> {
    let line = [Path::new("generate"), Path::new("--schema"), schema, Path::new("--out"), out];
    generate(&GenerateArgs::parse_from(line)).err().map(|error| error.to_string())
}

fn run_time_refusal(text: &str) -> Option<String> {
    let error = Schema::parse(text).and_then(|schema| schema.validate(&json!({}))).err()?;
    // That code blames the properties, so the schema was in force.
    (error.code() != Code::InvalidRequest).then(|| error.to_string())
}
