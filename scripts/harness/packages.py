"""The published crates as `cargo package` makes them, unpacked so that cargo builds them."""

import json
import shutil
import tempfile
from pathlib import Path

from .script import ROOT, run, step

COMMAND = "stackhand-cli"
#: The crates that other programs depend on.
LIBRARIES = [
    "stackhand",
    "stackhand-ecs",
    "stackhand-http",
    "stackhand-lambda",
    "stackhand-sim",
    "stackhand-test",
    "stackhand-wait",
]


def unpack(into: Path) -> dict[str, Path]:
    """Packages every published crate, and returns the folder of each under `into`.

    Packages ask crates.io for each other, so `into` becomes a workspace that patches
    them in. It has this workspace's versions of all else.
    """
    step("cargo package")
    metadata = json.loads(run("cargo", "metadata", "--no-deps", "--format-version=1"))
    folders = {
        it["name"]: f"{it['name']}-{it['version']}"
        for it in metadata["packages"]
        if it["publish"] != []
    }
    # After this, the slow look-ups in the registry can be left out.
    run("cargo", "fetch", "--locked", seconds=900)
    with tempfile.TemporaryDirectory() as target:
        command = ["cargo", "package", "--frozen", "--allow-dirty", "--no-verify"]
        command += [f"--package={name}" for name in folders]
        run(*command, f"--target-dir={target}", seconds=900)
        for folder in folders.values():
            archive = Path(target, "package", f"{folder}.crate")
            shutil.unpack_archive(archive, into, "gztar")
    # A package's files have one fixed date, so cargo would take an older build for theirs.
    for path in into.rglob("*"):
        path.touch()

    lines = ["[workspace]", 'resolver = "3"']
    lines += [f"members = {json.dumps(list(folders.values()))}"]
    lines += ["", "[patch.crates-io]"]
    lines += [f'{name} = {{ path = "{folder}" }}' for name, folder in folders.items()]
    lines += ["", "[profile.dev]", "debug = false", ""]
    (into / "Cargo.toml").write_text("\n".join(lines), encoding="utf-8")
    shutil.copy(ROOT / "Cargo.lock", into)
    # Drops what only the unpublished crates need, so that `--locked` holds.
    run("cargo", "update", "--offline", "--workspace", cwd=into, seconds=900)
    return {name: into / folder for name, folder in folders.items()}
