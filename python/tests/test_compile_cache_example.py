import os
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/python/compile_cache.py"


def test_a_second_process_hits_until_a_marked_setting_changes(tmp_path):
    def run(seed, *flags):
        command = [sys.executable, EXAMPLE, tmp_path / "cache", *flags]
        environment = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output(command, env=environment, text=True, timeout=120)

    assert run("1") == "miss: 64.0\n"
    assert run("2") == "hit: 64.0\n"
    assert run("3", "--fast-math") == "miss: 64.0\n"
    assert len(list((tmp_path / "cache").iterdir())) == 2
