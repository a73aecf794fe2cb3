"""The real PyTorch under `python -m keel`. It is too large for CI: `make test-torch` runs this."""

import hashlib
import json

import pytest
import threadpoolctl
import torch

import keel
from processes import ON_KEEL, counting, in_a_forked_child, main, run


def backward(module, *shape):
    output = module(torch.randn(shape))
    output = output[0] if isinstance(output, tuple) else output
    output.square().sum().backward()
    return [output, *(parameter.grad for parameter in module.parameters())]


WORK = {
    "elementwise": lambda: [torch.randn(1 << 20).exp().sum()],
    "matmul": lambda: [torch.randn(512, 512) @ torch.randn(512, 512)],
    "solve": lambda: [torch.linalg.solve(torch.randn(600, 600), torch.randn(600, 64))],
    "qr": lambda: torch.linalg.qr(torch.randn(600, 400)),
    "conv": lambda: backward(torch.nn.Conv2d(16, 32, 3), 8, 16, 32, 32),
    "lstm": lambda: backward(torch.nn.LSTM(64, 128), 12, 32, 64),
    "encoder": lambda: backward(torch.nn.TransformerEncoderLayer(128, 4, 256), 64, 8, 128),
}


def compute_all():
    results = {}
    for name, work in WORK.items():
        torch.manual_seed(0)
        with counting() as counts:
            content = b"".join(tensor.detach().numpy().tobytes() for tensor in work())
        results[name] = {"digest": hashlib.sha256(content).hexdigest(), **counts}
    return results


def compute_with(threads):
    torch.set_num_threads(int(threads))
    return compute_all()


@pytest.fixture(scope="module", params=["1", "2", "4"])
def both(request):
    ours, log = run(compute_with, request.param, options=ON_KEEL)
    assert log == []
    theirs, _ = run(compute_with, request.param, OMP_WAIT_POLICY="passive")
    return int(request.param), ours, theirs


@pytest.mark.parametrize("name", WORK)
def test_results_are_the_same_bit_for_bit(name, both):
    threads, ours, theirs = both
    assert ours[name]["digest"] == theirs[name]["digest"]
    assert theirs[name]["regions"] == 0
    assert threads == 1 or ours[name]["members"] > ours[name]["regions"] > 0


def members_of_a_region():
    values = torch.empty(1 << 20)
    with counting() as counts:
        values.fill_(1)
    return counts["members"]


def limits():
    members = []
    for threads in [4, 1, 3, 2]:
        torch.set_num_threads(threads)
        members.append(members_of_a_region())
    for threads in [1, 3]:
        with threadpoolctl.threadpool_limits(threads, "openmp"):
            members.append(members_of_a_region())
    return [*members, members_of_a_region()]


def test_set_num_threads_and_threadpoolctl_govern_the_regions():
    # For one thread, PyTorch begins no region.
    assert run(limits, options=ON_KEEL) == ([4, 0, 3, 2, 0, 3, 2], [])


def before_and_after_a_fork():
    return compute_all(), in_a_forked_child(compute_all)


def test_a_forked_child_gets_the_same_results_on_threads_of_its_own():
    (parent, child), _ = run(before_and_after_a_fork, options=ON_KEEL)
    for name in WORK:
        assert child[name]["digest"] == parent[name]["digest"], name
        assert child[name]["members"] > child[name]["regions"] > 0, name


class Products(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        # A worker starts with one thread, which would hide the hang that libgomp has here.
        torch.set_num_threads(2)
        product = torch.full((256, 256), float(index)) @ torch.ones(256, 256)
        return product.mean(), members_of_a_region()


def load_in_forked_workers():
    assert members_of_a_region() == 2
    loader = torch.utils.data.DataLoader(
        Products(), num_workers=2, multiprocessing_context="fork", timeout=100
    )
    # The parent uses its threads between items, and each epoch forks again.
    return [[*map(int, item), members_of_a_region()] for _ in range(2) for item in loader]


def test_a_data_loader_forks_after_the_parent_has_used_its_threads():
    items, _ = run(load_in_forked_workers, options=ON_KEEL)
    assert items == [[256 * index, 2, 2] for index in range(8)] * 2


def five_regions():
    assert [members_of_a_region() for _ in range(5)] == [2] * 5
    assert any("libtorch_cpu" in path for path in keel.report().moved)
    return keel.counters().regions


def test_regions_are_in_the_counters_and_the_trace(tmp_path):
    regions, _ = run(five_regions, options=ON_KEEL, KEEL_TRACE=str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text("utf-8"))["traceEvents"]
    launches = [event["name"] for event in events if event.get("cat") == "launch"]
    assert launches.count("OpenMP region") == regions == 5


if __name__ == "__main__":
    main(globals())
