use std::fs;
use std::path::Path;

use crate::{assert_refused, run};

pub(crate) fn manifest(folder: &Path) -> toml::Table {
    let text = fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
    toml::from_str(&text).unwrap_or_default()
}

#[test]
fn a_project_takes_the_library_and_the_profiles_from_this_workspace() {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), "new Acme::Thing::Widget ~").unwrap();
    let project = manifest(folder.path());
    let library = Path::new(project["dependencies"]["stackhand"]["path"].as_str().unwrap());
    assert_eq!(manifest(library)["package"]["name"].as_str(), Some("stackhand"));
    let (release, workspace) = (&project["profile"]["release"], manifest(&library.join("../..")));
    assert_eq!(release["panic"].as_str(), Some("unwind"));
    for (key, value) in workspace["profile"]["release"].as_table().unwrap() {
        assert_eq!(release.get(key), Some(value), "{key}");
    }
    for file in ["README.md", "template.yaml", "Cargo.toml", ".gitignore", "src/handler.rs"] {
        assert!(!fs::read_to_string(folder.path().join(file)).unwrap().contains("{{"), "{file}");
    }
}

#[test]
fn no_credential_of_a_url_is_written_or_shown() {
    let folder = tempfile::tempdir().unwrap();
    let new = |name, url| {
        run(folder.path(), &format!("new Acme::Thing::Widget ~/{name} --library-git {url}"))
    };
    for url in [
        "https://me:hunter2@git.test/repo",
        "https://hunter2@git.test/repo",
        "https://me:a/hunter2@git.test/repo",
        "https://git.test/repo?token=hunter2",
        "ssh://me:hunter2@git.test/repo",
    ] {
        let refusal = new("a", url).unwrap_err().to_string();
        assert!(refusal.contains("--library-git") && !refusal.contains("hunter2"), "{refusal}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    new("a", "ssh://git@git.test:2222/repo").unwrap();
    new("b", "file:///home/me@work/repo").unwrap();
}

#[test]
fn the_library_can_come_from_git() {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), "new 3M::Tape::Roll ~ --library-git file:///a\"b --library-rev abc")
        .unwrap();
    let project = manifest(folder.path());
    let kit = &project["dev-dependencies"]["stackhand-test"];
    assert_eq!((kit["git"].as_str(), kit["rev"].as_str()), (Some("file:///a\"b"), Some("abc")));
    assert_eq!(project["package"]["name"].as_str(), Some("resource-3m-tape-roll"));
}

#[test]
fn nothing_is_written_when_anything_is_in_the_way() {
    let folder = tempfile::tempdir().unwrap();
    let files = || {
        fs::read_dir(folder.path())
            .unwrap()
            .filter(|it| it.as_ref().unwrap().path().is_file())
            .count()
    };
    fs::write(folder.path().join("README.md"), "mine").unwrap();
    assert_refused(run(folder.path(), "new Acme::Thing::Widget ~"), "already has README.md");
    assert_eq!(fs::read_to_string(folder.path().join("README.md")).unwrap(), "mine");
    assert_eq!(files(), 1);

    fs::rename(folder.path().join("README.md"), folder.path().join("src")).unwrap();
    assert_refused(run(folder.path(), "new Acme::Thing::Widget ~"), "cannot be written");
    assert_eq!(files(), 1);
}

#[test]
fn bad_arguments_are_refused_by_cause() {
    let folder = tempfile::tempdir().unwrap();
    for (line, words) in [
        ("new AWS::Thing::Widget ~", "AWS is reserved"),
        ("new Acme::Thing::Widget ~ --library-path ~", "not a checkout of stackhand"),
        ("new Acme::Thing::Widget ~ --library-git host:repo", "takes a URL"),
        ("new Acme::Thing::Widget ~ --library-git git+https://git.test/repo", "takes a URL"),
    ] {
        assert_refused(run(folder.path(), line), words);
    }
    for name in ["Acme::Widget", "Acme::../..::Widget", "A::B::C"] {
        let parsed = <crate::Command as clap::Parser>::try_parse_from(["stackhand", "new", name]);
        assert!(parsed.is_err_and(|error| error.to_string().contains("three parts")), "{name}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
