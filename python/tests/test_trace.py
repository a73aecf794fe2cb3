import json
import os
import subprocess
import sys

import pytest

import keel


def run_traced(path, program):
    command = [sys.executable, "-c", "import keel, os\n" + program]
    environment = {**os.environ, "KEEL_TRACE": str(path)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def launches(path):
    events = json.loads(path.read_text("utf-8"))["traceEvents"]
    found = [event for event in events if event.get("cat") == "launch"]
    return [event["name"] for event in sorted(found, key=lambda event: event["ts"])]


def test_each_call_takes_a_label_and_nested_work_inherits_it(tmp_path):
    program = """
keel.launch(lambda task: keel.launch(id, 1), 1, label='größe "1"')
keel.parallel_for(0, 4, max, label="for")
keel.parallel_for_tiles((2,), (1,), lambda *_: None, label="tiles")
keel.parallel_reduce(0, 4, 0, max, max, label="reduce")
keel.launch(id)
"""
    result = run_traced(tmp_path / "t.json", program)
    assert (result.returncode, result.stderr) == (0, "")
    assert launches(tmp_path / "t.json") == [*['größe "1"'] * 2, "for", "tiles", "reduce", "launch"]


def test_a_child_writes_its_own_trace_before_it_ends(tmp_path):
    program = """
keel.launch(id, label="parent")
if (child := os.fork()) == 0:
    keel.launch(id, label="child")
    keel.write_trace()
    os._exit(0)
print(os.wait()[0])
"""
    child = int(run_traced(tmp_path / "t.json", program).stdout)
    assert launches(tmp_path / "t.json") == ["parent"]
    assert launches(tmp_path / f"t.{child}.json") == ["child"]


def test_a_trace_that_cannot_be_written_raises(tmp_path):
    result = run_traced(tmp_path / "missing" / "t.json", "keel.write_trace()")
    assert "Error: cannot write the trace" in result.stderr


def test_a_label_is_checked_without_tracing_too():
    with pytest.raises(TypeError, match="label must be a str"):
        keel.launch(id, label=3)
    with pytest.raises(keel.Error, match="label has a NUL at byte 1"):
        keel.launch(id, label="a\0b")


def test_jobs_take_a_label(tmp_path):
    program = """
with keel.TaskGroup() as group:
    group.run(keel.launch, id, label="group")
keel.Executor(label="executor").submit(keel.launch, id).result()
"""
    result = run_traced(tmp_path / "t.json", program)
    assert (result.returncode, result.stderr) == (0, "")
    assert launches(tmp_path / "t.json") == ["group", "executor"]
