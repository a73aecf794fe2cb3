"""Small TVM programs with parallel loops, and NumPy's answer for each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import tvm
from numpy.typing import NDArray
from tvm import relax, te, topi

Array = NDArray[np.float32]


@dataclass
class Workload:
    compile: Callable[[], Any]
    inputs: list[Array]
    expected: Array
    is_model: bool = False

    def bind(self, module: Any) -> Callable[[], Any]:
        """A call that runs the compiled or loaded `module` and returns its output."""
        tensors = [tvm.runtime.tensor(array) for array in self.inputs]
        if self.is_model:
            return partial(relax.VirtualMachine(module, tvm.cpu())["main"], *tensors)
        kernel, output = module["kernel"], tvm.runtime.tensor(np.zeros_like(self.expected))

        def run() -> Any:
            kernel(*tensors, output)
            return output

        return run

    def verify(self, output: Any) -> None:
        np.testing.assert_allclose(output.numpy(), self.expected, rtol=1e-4, atol=1e-6)


def add(length: int) -> Workload:
    x, y = _random((length,), (length,))
    return _kernel(topi.add, [x, y], x + y)


def matmul(size: int) -> Workload:
    x, y = _random((size, size), (size, size))
    return _kernel(topi.matmul, [x, y], _product(x, y))


def softmax(rows: int, columns: int) -> Workload:
    (x,) = _random((rows, columns))
    return _kernel(topi.nn.softmax, [x], _softmax(x))


def mlp(batch: int, *widths: int) -> Workload:
    """A Relax model of dense layers with ReLU, and a softmax at the end."""
    x, *weights = _random((batch, widths[0]), *pairwise(widths))
    weights = [(matrix - 0.5) / np.float32(len(matrix) ** 0.5) for matrix in weights]
    biases = _random(*[(width,) for width in widths[1:]])
    expected = x
    for matrix, bias in zip(weights, biases, strict=True):
        expected = _product(np.maximum(expected, 0), matrix) + bias

    def compile_model() -> Any:
        builder = relax.BlockBuilder()
        value = relax.Var("x", relax.TensorType(x.shape, "float32"))
        with builder.function("main", [value]):
            for index, (matrix, bias) in enumerate(zip(weights, biases, strict=True)):
                active = relax.op.nn.relu(value) if index else value
                product = relax.op.matmul(active, relax.const(matrix))
                value = builder.emit(relax.op.add(product, relax.const(bias)))
            builder.emit_func_output(relax.op.nn.softmax(value))
        module = relax.transform.LegalizeOps()(builder.get())
        for name, function in module.functions_items():
            if isinstance(function, tvm.tirx.PrimFunc):
                module[name] = _in_parallel(function).without_attr("global_symbol")
        return tvm.compile(module, target="llvm")

    return Workload(compile_model, [x], _softmax(expected), is_model=True)


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "add_1k": partial(add, 1 << 10),
    "add_1m": partial(add, 1 << 20),
    "matmul_128": partial(matmul, 128),
    "softmax_64x256": partial(softmax, 64, 256),
    "mlp": partial(mlp, 8, 128, 256, 128, 16),
}


def _kernel(operator: Callable[..., Any], inputs: list[Array], expected: Array) -> Workload:
    def compile_kernel() -> Any:
        operands = [te.placeholder(array.shape) for array in inputs]
        function = _in_parallel(te.create_prim_func([*operands, operator(*operands)]))
        return tvm.tirx.build(function.with_attr("global_symbol", "kernel"), target="llvm")

    return Workload(compile_kernel, inputs, expected)


def _in_parallel(function: Any) -> Any:
    """Gives each stage of `function` one launch, over its outermost loop."""
    schedule = tvm.s_tir.Schedule(function)
    for stage in schedule.get_child_blocks(schedule.get_sblock("root")):
        outer, *inner = schedule.get_loops(stage)
        if len(inner) == 2:  # A product vectorises only with its sum outside its columns.
            schedule.reorder(*reversed(inner))
        schedule.parallel(outer)
    return schedule.mod["main"]


def _random(*shapes: tuple[int, ...]) -> list[Array]:
    generator = np.random.default_rng(1)
    return [generator.random(shape, np.float32) for shape in shapes]


def _product(x: Array, y: Array) -> Array:
    # Unlike `@`, this wakes no BLAS threads to spin beside what is being timed.
    product: Array = np.einsum("ik,kj", x, y)
    return product


def _softmax(x: Array) -> Array:
    powers = np.exp(x)
    shares: Array = powers / powers.sum(axis=-1, keepdims=True)
    return shares
