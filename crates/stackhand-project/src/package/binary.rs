//! Finds a handler's binary, and checks that the registry's Lambda can run it.

use std::path::{Path, PathBuf};
use std::process::Command;

use memchr::memmem;
use serde_json::Value;

use super::items;
use crate::error::{Error, Result};

const REMEDY: &str = "run `cargo lambda build --release` in the crate";
/// Amazon Linux 2023 has glibc 2.34.
const GLIBC_MINOR: u32 = 34;

/// What cargo says about a crate's build.
pub(super) struct Build {
    pub(super) target: PathBuf,
    binaries: Vec<String>,
}

impl Build {
    pub(super) fn of(root: &Path) -> Result<Self> {
        let manifest = root.join("Cargo.toml");
        let failed = |why: &dyn std::fmt::Display| {
            Error::in_file(&manifest, format!("`cargo metadata` failed: {why}"))
        };
        let output = Command::new("cargo")
            .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
            .current_dir(root)
            .output()
            .map_err(|e| failed(&format!("{e}. Without cargo, pass --binary and --out")))?;
        if !output.status.success() {
            return Err(failed(&String::from_utf8_lossy(&output.stderr).trim()));
        }
        let metadata: Value = serde_json::from_slice(&output.stdout).map_err(|e| failed(&e))?;
        let path = |value: &Value| PathBuf::from(value.as_str().unwrap_or_default());
        let own = manifest.canonicalize().ok();
        let binaries = items(&metadata, "packages")
            .filter(|package| path(&package["manifest_path"]).canonicalize().ok() == own)
            .flat_map(|package| items(package, "targets"))
            .filter(|target| target["kind"][0] == "bin")
            .filter_map(|target| target["name"].as_str().map(String::from))
            .collect();
        Ok(Self { target: path(&metadata["target_directory"]), binaries })
    }

    pub(super) fn newest_release(&self) -> Result<PathBuf> {
        let [name] = self.binaries.as_slice() else {
            let count = self.binaries.len();
            return Err(Error::new(format!(
                "the crate has {count} binaries; name one with --binary"
            )));
        };
        let places = [
            format!("release/{name}"),
            format!("x86_64-unknown-linux-gnu/release/{name}"),
            format!("x86_64-unknown-linux-musl/release/{name}"),
            format!("lambda/{name}/bootstrap"),
        ];
        let built = places.iter().map(|place| self.target.join(place));
        let dated = built.filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)));
        dated.max_by_key(|(time, _)| *time).map(|(_, path)| path).ok_or_else(|| {
            let problem = format!("no release build of {name}; {REMEDY}, or pass --binary");
            Error::in_file(&self.target, problem)
        })
    }
}

pub(super) struct Binary {
    pub(super) path: PathBuf,
    pub(super) bytes: Vec<u8>,
}

impl Binary {
    pub(super) fn load(path: &Path) -> Result<Self> {
        let bytes =
            std::fs::read(path).map_err(|e| Error::in_file(path, format!("{e}; {REMEDY}")))?;
        match misfit(&bytes) {
            None => Ok(Self { path: path.to_owned(), bytes }),
            Some(what) => Err(Error::in_file(
                path,
                format!("is {what}, and a registry type needs a Linux x86_64 executable; {REMEDY}"),
            )),
        }
    }

    /// Likely faults that the bytes cannot prove.
    pub(super) fn doubts(&self, schema: &str) -> Vec<String> {
        let mut doubts = Vec::new();
        let embeds = |text: &str| memmem::find(&self.bytes, text.as_bytes()).is_some();
        if !embeds(schema) && !embeds(&schema.replace('\n', "\r\n")) {
            doubts.push(format!(
                "the binary does not hold this schema, so it may be stale; {REMEDY}"
            ));
        }
        if let Some(minor) = self.newest_glibc().filter(|minor| *minor > GLIBC_MINOR) {
            doubts.push(format!(
                "the binary asks for glibc 2.{minor}, and Lambda has 2.{GLIBC_MINOR}; {REMEDY}"
            ));
        }
        doubts
    }

    fn newest_glibc(&self) -> Option<u32> {
        const PREFIX: &[u8] = b"\0GLIBC_2.";
        let minor = |at: usize| {
            let version = self.bytes[at + PREFIX.len()..].split(|b| !b.is_ascii_digit()).next()?;
            str::from_utf8(version).ok()?.parse().ok()
        };
        memmem::find_iter(&self.bytes, PREFIX).filter_map(minor).max()
    }
}

/// What a file is, unless its ELF header is that of a Linux x86_64 executable.
fn misfit(bytes: &[u8]) -> Option<&'static str> {
    let Some(header @ [0x7f, b'E', b'L', b'F', ..]) = bytes.first_chunk::<64>() else {
        return Some(match bytes {
            [0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => "a macOS program",
            [b'M', b'Z', ..] => "a Windows program",
            [b'P', b'K', ..] => "a zip",
            _ => "not a program",
        });
    };
    let half = |at: usize| u16::from_le_bytes([header[at], header[at + 1]]);
    let (class, system, kind, machine) = (header[4], header[7], half(16), half(18));
    match (class, system, kind, machine) {
        (2, 0 | 3, 2 | 3, 62) => None,
        (_, _, _, 183) => Some("built for arm64"),
        (2, 0 | 3, _, 62) => Some("not linked into a program"),
        _ => Some("built for another system"),
    }
}
