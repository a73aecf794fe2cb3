"""Running a test's program in an interpreter of its own."""

import subprocess
import sys

PRELUDE = """
import _thread, atexit, gc, multiprocessing, os, signal, sys, threading, time
import keel
signal.signal(signal.SIGINT, signal.default_int_handler)
started, go = threading.Event(), threading.Event()
def say(*words): os.write(1, " ".join(map(str, words)).encode() + b"\\n")
def block(): started.set(); go.wait()
"""


def run(program, status=0, first=""):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", first + PRELUDE + program]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (status, ""), result.stderr
    return result.stdout.splitlines()
