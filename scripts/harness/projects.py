"""Lets a project outside the checkout use the crates that the workspace has built."""

import json
import shutil
from pathlib import Path

from . import tools
from .script import ROOT


def borrow_features(project: str | Path) -> None:
    """Gives `project` the workspace's versions and features of every dependency.

    Cargo uses a built crate again only if both are the same. So the project gets a
    dev-dependency on an empty crate beside it, which asks for all that the workspace does.
    """
    project = Path(project).resolve()
    shutil.copy(ROOT / "Cargo.lock", project)
    empty = project.with_name(f"{project.name}-features")
    (empty / "src").mkdir(parents=True)
    (empty / "src/lib.rs").write_text("//! Only its manifest matters.\n", "utf-8")
    lines = ["[package]", 'name = "features"', 'edition = "2024"']
    for name, (version, features) in _workspace_dependencies().items():
        lines += [f"[dependencies.{name}]", f"version = {json.dumps(version)}"]
        lines += [f"default-features = {json.dumps('default' in features)}"]
        lines += [f"features = {json.dumps(sorted(features - {'default'}))}"]
    (empty / "Cargo.toml").write_text("\n".join(lines), "utf-8")
    with (project / "Cargo.toml").open("a", encoding="utf-8") as manifest:
        manifest.write(f'\n[dev-dependencies.features]\npath = "../{empty.name}"\n')


def _workspace_dependencies() -> dict[str, tuple[str, set[str]]]:
    """The version and features of each third-party crate that a member names."""
    wanted: dict[str, tuple[str, set[str]]] = {}
    for package in tools.workspace()["packages"]:
        for it in package["dependencies"]:
            if it["source"]:
                features = it["features"] + ["default"] * it["uses_default_features"]
                wanted.setdefault(it["name"], (it["req"], set()))[1].update(features)
    return wanted
