import os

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


def test_cores_are_counted_from_zero():
    cpus = [topology.cpu(id) for id in topology.allowed_cpus()]
    assert [cpu.id for cpu in cpus] == topology.allowed_cpus()
    cores = {cpu.core for cpu in cpus}
    assert cores == set(range(len(cores)))
    first_core = [cpu.id for cpu in cpus if cpu.core == 0]
    assert topology.rank_share(0, len(cores)) == first_core


def test_refusals_name_the_value():
    with pytest.raises(keel.Error, match="CPU 100000 does not exist"):
        topology.cpu(100000)
    with pytest.raises(keel.Error, match="rank is -1"):
        topology.rank_share(-1, 2)
