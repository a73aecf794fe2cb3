"""Runs a TVM kernel on Keel's threads. It needs Keel installed with its `tvm` extra."""

import numpy as np
import tvm
from tvm import te, topi

import keel.tvm

keel.tvm.install()  # Before any module is built or loaded.

# One dense layer with ReLU, each stage parallel over the batch.
inputs, weights = te.placeholder((64, 256)), te.placeholder((256, 128))
layer = te.create_prim_func([inputs, weights, topi.nn.relu(topi.matmul(inputs, weights))])
schedule = tvm.s_tir.Schedule(layer)
for stage in schedule.get_child_blocks(schedule.get_sblock("root")):
    schedule.parallel(schedule.get_loops(stage)[0])
model = tvm.tirx.build(schedule.mod, target="llvm")

generator = np.random.default_rng(0)
x = generator.standard_normal((64, 256), np.float32)
w = generator.standard_normal((256, 128), np.float32)
output = tvm.runtime.empty((64, 128), "float32")
model(tvm.runtime.tensor(x), tvm.runtime.tensor(w), output)

np.testing.assert_allclose(output.numpy(), np.maximum(x @ w, 0), atol=1e-3)
print(f"TVM on Keel matches NumPy; threads: {tvm.runtime.num_threads()}")
