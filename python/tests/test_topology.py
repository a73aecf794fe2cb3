import os
import subprocess
import sys

import pytest

import keel
from keel import topology


def test_the_allowed_cpus_are_the_mask():
    assert topology.allowed_cpus() == sorted(os.sched_getaffinity(0))


def test_shares_cover_the_allowed_cpus_once():
    allowed = topology.allowed_cpus()
    assert topology.rank_share(0, 1) == allowed
    shares = [topology.rank_share(rank, len(allowed)) for rank in range(len(allowed))]
    assert sorted(shares) == [[cpu] for cpu in allowed]


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs CPUs 0 and 1")
def test_a_cpu_has_each_property():
    printed = subprocess.check_output(
        [sys.executable, "-c", "import keel; print(keel.topology.cpu(1))"],
        env=os.environ | {"HWLOC_SYNTHETIC": "pack:1 [numa(indexes=5)] l3:1 core:2 pu:1"},
        text=True,
    )
    assert printed == "Cpu(id=1, core=1, l3_group=0, numa_node=5, kind=0)\n"


def test_refusals_name_the_value():
    with pytest.raises(keel.Error, match="CPU 100000 does not exist"):
        topology.cpu(100000)
    with pytest.raises(keel.Error, match="rank is -1"):
        topology.rank_share(-1, 2)
