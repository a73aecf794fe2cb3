"""An ordinary program that uses scikit-learn and NumPy in turn. It knows nothing of Keel.

Run it with `python`, and then with `python -m keel`, and compare the times.
"""

import time

import numpy as np
from sklearn.cluster import KMeans

random = np.random.default_rng(0)
points, rotation = random.standard_normal((4000, 64)), random.standard_normal((64, 64))
model = KMeans(8, n_init=1, max_iter=5, random_state=0).fit(points)

start = time.perf_counter()
for _ in range(200):
    labels = model.predict(points @ rotation)
seconds = time.perf_counter() - start
print(f"The largest cluster has {np.bincount(labels).max()} points. That took {seconds:.2f} s.")
