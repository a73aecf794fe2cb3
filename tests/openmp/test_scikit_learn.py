"""The real scikit-learn, whose import brings a copy of libgomp, under `python -m keel`."""

import hashlib

import pytest

import keel
from processes import ON_KEEL, counting, in_a_forked_child, main, run


def fit_all():
    """For each model, a digest of its results and the counts of its regions."""
    import numpy as np
    from sklearn.cluster import KMeans
    from sklearn.ensemble import HistGradientBoostingRegressor

    points = np.random.default_rng(0).normal(size=(3000, 8))
    models = {
        # With more than two threads, its sums would depend on which ends first.
        "k-means": lambda: KMeans(6, n_init=1, max_iter=10, random_state=0).fit_transform(points),
        "boosting": lambda: (
            HistGradientBoostingRegressor(max_iter=3, max_leaf_nodes=8, random_state=0)
            .fit(points, points[:, 0] * points[:, 1])
            .predict(points)
        ),
    }
    results = {}
    for name, fit in models.items():
        with counting() as counts:
            digest = hashlib.sha256(fit().tobytes()).hexdigest()
        results[name] = {"digest": digest, **counts}
    return results


def fit_in_every_way():
    results = {"parent": fit_all(), "child": in_a_forked_child(fit_all)}
    import threadpoolctl

    with threadpoolctl.threadpool_limits(1):
        results["limit of 1"] = fit_all()
    with threadpoolctl.threadpool_limits({"openmp": 3, "blas": 1}):
        results["limit of 3"] = fit_all()
    report = keel.report()
    return results | {"afterwards": fit_all(), "moved": report.moved, "stayed": report.stayed}


@pytest.fixture(scope="module")
def on_keel():
    results, log = run(fit_in_every_way, options=ON_KEEL)
    assert log == []
    return results


@pytest.fixture(scope="module")
def on_libgomp():
    return run(fit_all, OMP_WAIT_POLICY="passive")[0]


def test_all_of_it_moves(on_keel):
    assert on_keel["stayed"] == {}
    assert any("_k_means_lloyd" in path for path in on_keel["moved"])


@pytest.mark.parametrize("where", ["parent", "child", "afterwards"])
@pytest.mark.parametrize("model", ["k-means", "boosting"])
def test_results_are_the_same_bit_for_bit(model, where, on_keel, on_libgomp):
    ours, theirs = on_keel[where][model], on_libgomp[model]
    assert ours["digest"] == theirs["digest"]
    assert ours["members"] > ours["regions"] > theirs["regions"] == 0


@pytest.mark.parametrize("model", ["k-means", "boosting"])
def test_threadpoolctl_governs_the_regions(model, on_keel):
    one, three = on_keel["limit of 1"][model], on_keel["limit of 3"][model]
    assert one["members"] == one["regions"]
    assert 2 * three["regions"] < three["members"] <= 3 * three["regions"]


if __name__ == "__main__":
    main(globals())
