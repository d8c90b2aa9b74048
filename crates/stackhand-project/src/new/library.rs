//! Where a new project gets the library from: the source that this command was built from, unless an
//! option names another.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// A release names its repository and tag, since its users have no checkout.
const RELEASE_URL: Option<&str> = option_env!("STACKHAND_LIBRARY_GIT");
const RELEASE_REV: Option<&str> = option_env!("STACKHAND_LIBRARY_REV");
const _: () = assert!(
    !matches!(RELEASE_URL, Some(url) if may_hold_credential(url)),
    "STACKHAND_LIBRARY_GIT goes into the binary, so it may hold no login and no query"
);

#[derive(clap::Args, Debug)]
pub(super) struct LibraryArgs {
    /// Take the library from this checkout of stackhand [default: the source of this command]
    #[arg(long, value_name = "FOLDER", conflicts_with = "library_git")]
    library_path: Option<PathBuf>,
    /// Take the library from this git repository
    #[arg(long, value_name = "URL")]
    library_git: Option<String>,
    /// The commit to take from --library-git [default: the latest]
    #[arg(long, value_name = "COMMIT", requires = "library_git", conflicts_with = "library_path")]
    library_rev: Option<String>,
}

impl LibraryArgs {
    pub(super) fn locate(&self) -> Result<Library> {
        match (&self.library_git, &self.library_path) {
            (Some(url), _) => Library::git(url, self.library_rev.as_deref()),
            (None, Some(folder)) => Library::checkout(folder),
            (None, None) => Library::own(
                RELEASE_URL
                    .zip(RELEASE_REV)
                    .filter(|(url, rev)| !url.is_empty() && !rev.is_empty()),
                &std::env::current_exe().unwrap_or_default(),
                &Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."),
            ),
        }
    }
}

pub(super) enum Library {
    Checkout(String),
    Git { url: String, rev: Option<String> },
}

impl Library {
    fn own(release: Option<(&str, &str)>, executable: &Path, built_in: &Path) -> Result<Self> {
        let installed = installed_from_git(executable);
        if let Some((url, rev)) = release.or(installed.as_ref().map(|(url, rev)| (&**url, &**rev)))
        {
            return Self::git(url, Some(rev));
        }
        // This marks a download in cargo's cache, which cargo empties when it likes.
        let is_cached = built_in.join(".cargo-ok").exists();
        Self::checkout(built_in).ok().filter(|_| !is_cached).ok_or_else(|| {
            Error::new(
                "the source that this command was built from is not here; say where stackhand is \
                 with --library-git URL or --library-path FOLDER",
            )
        })
    }

    fn git(url: &str, rev: Option<&str>) -> Result<Self> {
        if !matches!(url.split_once("://"), Some(("https" | "http" | "ssh" | "git" | "file", _))) {
            return Err(Error::new(
                "--library-git takes a URL that starts with https://, ssh:// or file://",
            ));
        }
        if may_hold_credential(url) {
            return Err(Error::new(
                "the library's URL holds a login or a query, which Cargo.toml would show; pass \
                 --library-git without it, and let Git's credential helper log in",
            ));
        }
        Ok(Self::Git { url: url.into(), rev: rev.map(Into::into) })
    }

    fn checkout(folder: &Path) -> Result<Self> {
        let root = folder.canonicalize().map_err(|e| Error::in_file(folder, e))?;
        if !root.join("crates/stackhand/Cargo.toml").is_file() {
            let problem = "not a checkout of stackhand: no crates/stackhand in it";
            return Err(Error::in_file(folder, problem));
        }
        let root = root.to_str().ok_or_else(|| Error::in_file(folder, "the path is not UTF-8"))?;
        // Cargo does not take the verbatim form of a Windows path.
        Ok(Self::Checkout(root.trim_start_matches(r"\\?\").to_owned()))
    }

    /// The value of a dependency on one of its crates, in Cargo.toml.
    pub(super) fn dependency(&self, name: &str) -> String {
        let quoted = |text: &str| toml::Value::from(text);
        match self {
            Self::Checkout(root) => {
                format!("{{ path = {} }}", quoted(&format!("{root}/crates/{name}")))
            }
            Self::Git { url, rev: None } => format!("{{ git = {} }}", quoted(url)),
            Self::Git { url, rev: Some(rev) } => {
                format!("{{ git = {}, rev = {} }}", quoted(url), quoted(rev))
            }
        }
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Checkout(place) | Self::Git { url: place, .. }) = self;
        f.write_str(place)
    }
}

/// The URL and the commit that `cargo install --git` recorded for `executable`, at `ROOT/bin/NAME`.
fn installed_from_git(executable: &Path) -> Option<(String, String)> {
    let record = executable.parent()?.parent()?.join(".crates.toml");
    let record: toml::Table = toml::from_str(&std::fs::read_to_string(record).ok()?).ok()?;
    let mut packages = record.get("v1")?.as_table()?.keys();
    let package = packages.find(|package| package.starts_with("stackhand-cli "))?;
    let (place, rev) = package.split_once("(git+")?.1.strip_suffix(')')?.rsplit_once('#')?;
    let url = place.split_once('?').map_or(place, |(url, _branch)| url);
    Some((url.into(), rev.into()))
}

/// Outside SSH, even a user's name may be a token.
const fn may_hold_credential(url: &str) -> bool {
    let (mut rest, mut login_is_secret) = match url.as_bytes() {
        [b'f', b'i', b'l', b'e', b':', ..] => return false,
        [b's', b's', b'h', b':', rest @ ..] => (rest, false),
        all => (all, true),
    };
    while let [byte, tail @ ..] = rest {
        if *byte == b'?' || (*byte == b'@' && login_is_secret) {
            return true;
        }
        login_is_secret |= *byte == b':';
        rest = tail;
    }
    false
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// The dependency or the refusal, for a command that was built in a folder with these files.
    fn own(release: Option<(&str, &str)>, recorded: &str, files: &[&str]) -> String {
        let root = tempfile::tempdir().unwrap();
        let record = format!(
            "[v1]\n\"other 1.0.0 (git+file:///other#1)\" = [\"other\"]\n\
             \"stackhand-cli 0.1.0 ({recorded})\" = [\"stackhand\"]\n"
        );
        fs::write(root.path().join(".crates.toml"), record).unwrap();
        fs::create_dir_all(root.path().join("crates/stackhand")).unwrap();
        files.iter().for_each(|file| fs::write(root.path().join(file), "").unwrap());
        let library = Library::own(release, &root.path().join("bin/stackhand"), root.path());
        library.map_or_else(|error| error.to_string(), |it| it.dependency("stackhand"))
    }

    #[test]
    fn a_command_names_the_source_that_it_was_built_from_or_asks() {
        let (checkout, by_path) = (["crates/stackhand/Cargo.toml"], "path+file:///repo");
        let cached = [checkout[0], ".cargo-ok"];
        let git = r#"{ git = "file:///repo", rev = "abc" }"#;
        assert_eq!(own(Some(("file:///repo", "abc")), by_path, &checkout), git);
        assert_eq!(own(None, "git+file:///repo#abc", &cached), git);
        assert_eq!(own(None, "git+file:///repo?branch=main#abc", &cached), git);
        assert!(own(None, by_path, &checkout).starts_with("{ path = "));

        let with_token = own(None, "git+https://hunter2@git.test/repo#abc", &cached);
        for refusal in [own(None, by_path, &[]), own(None, by_path, &cached), with_token] {
            assert!(refusal.contains("--library-git") && !refusal.contains("hunter2"), "{refusal}");
        }
    }
}
