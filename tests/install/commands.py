import os
import re
import subprocess
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
DIST = TARGET / "dist"
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text("utf-8"))["package"]["version"]


def run(*command, **variables):
    """Returns what the command printed, and fails the test if it fails."""
    result = subprocess.run(
        command,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=1200,
    )
    assert result.returncode == 0, f"{command}:\n{result.stdout}"
    return result.stdout


def source_files():
    """The working tree's files, committed or not, relative to `ROOT`."""
    names = run("git", "-C", ROOT, "ls-files", "-co", "--exclude-standard").splitlines()
    return [name for name in names if (ROOT / name).is_file()]


def needed(binary):
    """The shared libraries that it links directly, without their versions."""
    return set(re.findall(r"NEEDED.*\[(.+?)\.so", run("readelf", "--dynamic", binary)))
