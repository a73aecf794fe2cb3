import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
DIST = TARGET / "dist"


def run(*command):
    """Returns what the command printed, and fails the test if it fails."""
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    assert result.returncode == 0, f"{command}:\n{result.stdout}"
    return result.stdout


def needed(binary):
    """The shared libraries that it links directly, without their versions."""
    return set(re.findall(r"NEEDED.*\[(.+?)\.so", run("readelf", "--dynamic", binary)))
