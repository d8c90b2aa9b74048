"""`language: rust` for the CloudFormation CLI. The `stackhand` command does the work."""

from __future__ import annotations

import json
import logging
import shutil
import subprocess
from argparse import ArgumentParser
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

from rpdk.core.exceptions import (  # type: ignore[import-untyped]
    SysExitRecommendedError,
)
from rpdk.core.plugin_base import LanguagePlugin  # type: ignore[import-untyped]
from rpdk.core.project import Project  # type: ignore[import-untyped]

__all__ = ["RustPlugin", "add_parser"]

# cfn shows only warnings and errors unless it is asked for more.
_LOG = logging.getLogger("rpdk.rust")
_LIBRARY_OPTIONS = {
    "--library-path": "take the library from this checkout of stackhand",
    "--library-git": "take the library from this git repository",
    "--library-rev": "the commit to take from --library-git",
}


def add_parser(subparsers: Any, parents: list[ArgumentParser]) -> None:
    """Adds `cfn init rust`, with the options of `stackhand new`."""
    parser = subparsers.add_parser(
        "rust", description="A resource type or a hook in Rust.", parents=parents
    )
    parser.set_defaults(language="rust")
    for option, meaning in _LIBRARY_OPTIONS.items():
        parser.add_argument(option, dest=option, metavar="VALUE", help=meaning)


class RustPlugin(LanguagePlugin):  # type: ignore[misc]
    """Answers `cfn init`, `cfn generate` and `cfn submit`."""

    def init(self, project: Project) -> None:
        """Puts a `stackhand new` project in place of the example that cfn wrote."""
        is_hook = project.artifact_type == "HOOK"
        options = [
            f"{option}={project.settings[option]}"
            for option in _LIBRARY_OPTIONS
            if project.settings.get(option)
        ]
        if is_hook:
            options.append("--hook")
        with TemporaryDirectory() as folder:
            _stackhand("new", project.type_name, folder, *options)
            files = {
                path.relative_to(folder): path.read_text(encoding="utf-8")
                for path in Path(folder).rglob("*")
                if path.is_file()
            }
        # cfn writes this file itself, from the attributes below.
        config = json.loads(files.pop(Path(".rpdk-config")))
        project.runtime = config["runtime"]
        project.entrypoint = config["entrypoint"]
        project.test_entrypoint = config["testEntrypoint"]
        project.settings = config["settings"]

        schema = files.pop(Path(project.schema_filename))
        taken = sorted(str(path) for path in files if (project.root / path).exists())
        if taken and not project.overwrite_enabled:
            raise SysExitRecommendedError(
                f"This folder already has {', '.join(taken)}. "
                "Use an empty folder, or pass --force to overwrite them."
            )
        if _holds_example_schema(project):
            files[Path(project.schema_filename)] = schema
        else:
            _LOG.warning("Kept your schema. Adapt src/handler.rs to it.")
        for path, text in files.items():
            (project.root / path).parent.mkdir(parents=True, exist_ok=True)
            project.overwrite(project.root / path, text)
        if is_hook:
            project.load_hook_schema()
        else:
            shutil.rmtree(project.example_inputs_path, ignore_errors=True)
            project.load_schema()

    def generate(self, project: Project) -> None:
        """Writes `src/model.rs`. A hook has no model."""
        if project.artifact_type != "HOOK":
            _stackhand("generate", *_locate(project))

    def package(self, project: Project, zip_file: ZipFile) -> None:
        """Adds the built handler to the zip that cfn is writing."""
        with TemporaryDirectory() as folder:
            report = _stackhand("package", *_locate(project), "--out", folder)
            with ZipFile(Path(folder, f"{project.hypenated_name}.zip")) as package:
                zip_file.writestr("handler.zip", package.read("handler.zip"))
        for line in report.splitlines():
            # cfn fetches the schemas of a hook's targets itself.
            if folder not in line and "target-schemas/" not in line:
                _LOG.warning("%s", line)

    def get_plugin_information(self, project: Project) -> dict[str, str]:
        """What goes into the zip's `.cfn_metadata.json`."""
        return {"plugin-name": "rust", "plugin-tool-version": version("stackhand-cfn")}


def _holds_example_schema(project: Project) -> bool:
    """cfn writes its example only where there was no schema before."""
    try:
        return bool(json.loads(project.schema_path.read_bytes()) == project.schema)
    except ValueError:
        return False


def _locate(project: Project) -> list[str]:
    return [str(project.root), "--schema", str(project.schema_path)]


def _stackhand(*arguments: str) -> str:
    command = shutil.which("stackhand")
    if command is None:
        raise SysExitRecommendedError(
            "The stackhand command is not on PATH. Install its wheel, or in its "
            "checkout run `cargo install --locked --path crates/stackhand-cli`."
        )
    done = subprocess.run(
        [command, *arguments], capture_output=True, encoding="utf-8", check=False
    )
    if done.returncode != 0:
        why = done.stderr.strip() or f"exit status {done.returncode}"
        raise SysExitRecommendedError(f"stackhand {arguments[0]}: {why}")
    return done.stdout
