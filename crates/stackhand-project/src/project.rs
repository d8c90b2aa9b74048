//! Finds a resource's crate and its schema.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::read_text;

/// Where a command finds its crate.
#[derive(clap::Args, Debug)]
pub(crate) struct Project {
    /// The resource's or the hook's crate, or a folder inside it
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Its schema [default: `schema` under [package.metadata.stackhand] in Cargo.toml]
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
}

impl Project {
    /// The nearest folder with a Cargo.toml.
    pub(crate) fn root(&self) -> Result<PathBuf> {
        let holds_crate = |folder: &&Path| folder.join("Cargo.toml").is_file();
        if holds_crate(&self.folder.as_path()) {
            return Ok(self.folder.clone());
        }
        if self.folder.is_file() {
            let advice = "is a file, and not a crate's folder. To name a schema, pass --schema";
            return Err(Error::in_file(&self.folder, advice));
        }
        let start = self.folder.canonicalize().map_err(|e| Error::in_file(&self.folder, e))?;
        let root = start.ancestors().find(holds_crate).ok_or_else(|| {
            Error::in_file(&start, "no Cargo.toml here or above; `stackhand new` starts a project")
        })?;
        Ok(root.to_owned())
    }

    /// Where `cfn test`'s inputs are: beside a schema that was named, or else in the crate.
    pub(crate) fn contract_test_folder(&self) -> Result<PathBuf> {
        match self.schema.as_deref().and_then(Path::parent) {
            Some(folder) => Ok(folder.to_owned()),
            None => self.root(),
        }
    }

    pub(crate) fn schema_path(&self) -> Result<PathBuf> {
        if let Some(path) = &self.schema {
            return Ok(path.clone());
        }
        let root = self.root()?;
        let path = root.join("Cargo.toml");
        let manifest: toml::Value =
            toml::from_str(&read_text(&path)?).map_err(|e| Error::in_file(&path, e))?;
        let schema = ["package", "metadata", "stackhand", "schema"]
            .iter()
            .try_fold(&manifest, |table, key| table.get(key))
            .and_then(toml::Value::as_str)
            .ok_or_else(|| {
                let advice = "names no schema. Run this in a resource's crate, add \
                    `schema = \"FILE\"` under [package.metadata.stackhand], or pass --schema";
                Error::in_file(&path, advice)
            })?;
        Ok(root.join(schema))
    }
}

/// The JSON files in `root`'s `folder`, if it has one, as sorted paths from `root`.
pub(crate) fn json_files(root: &Path, folder: &str) -> Result<Vec<String>> {
    let (path, mut names) = (root.join(folder), Vec::new());
    if path.is_dir() {
        let unreadable = |e| Error::in_file(&path, e);
        for entry in fs::read_dir(&path).map_err(unreadable)? {
            names.push(format!("{folder}/{}", entry.map_err(unreadable)?.file_name().display()));
        }
    }
    names.retain(|name| name.ends_with(".json") && root.join(name).is_file());
    names.sort();
    Ok(names)
}

/// Writes beside `path` and then renames, so that a failure leaves the old file whole.
pub(crate) fn replace_file(path: &Path, contents: &[u8]) -> Result<()> {
    let mut draft = path.as_os_str().to_owned();
    draft.push(format!(".{}.tmp", std::process::id()));
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(&draft, contents))
        .and_then(|()| fs::rename(&draft, path))
        .map_err(|e| {
            let _ = fs::remove_file(&draft);
            Error::in_file(path, format!("cannot be written: {e}"))
        })
}
