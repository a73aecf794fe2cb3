import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import keel
from keel.graph import Access, Builder, Effect


def difference(*ops):
    builder = Builder()
    x = builder.add_input("f32[]")
    values = {op: builder.add_node(op, [x], ["f32[]"])[0] for op in ops}
    return builder.finish(builder.add_node("sub", [values["sin"], values[max(ops)]], ["f32[]"]))


def constant(data):
    builder = Builder()
    return builder.finish([builder.add_constant("f32[]", data)])


def test_graphs_compare_explain_and_serve_as_keys():
    a, same, other = difference("sin", "tan"), difference("tan", "sin"), difference("sin", "tanh")
    assert a == same and a != other and a != "a"
    assert {a: "compiled"}[same] == "compiled"
    assert a.explain(same) is None
    assert a.explain(other) == (
        "node 2 (sub): operand 1 is result 0 of node 1 (tan) in a "
        "and result 0 of node 1 (tanh) in b"
    )


def test_a_constant_is_any_buffer_in_c_order():
    assert constant(struct.pack("<f", 1)).fingerprint().hex() == "9e0b4325d338e8c797d35a7affc70db8"
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert constant(array) == constant(array.tobytes())
    with pytest.raises(ValueError, match="contiguous"):
        constant(array.T)


def test_attributes_regions_and_effects_all_count():
    def make(**changes):
        builder = Builder()
        fields = {
            "attributes": {"text": "é", "raw": b"\0\xff"},
            "regions": (difference("sin") for _ in range(2)),
            "effects": [Effect(Access.READ, operand=0), Effect(Access.WRITE, result=1)],
        }
        ref = builder.add_extern("ref", "weights")
        return builder.finish(builder.add_node("f", [ref], ["t", "ref"], **fields | changes))

    assert make() == make(attributes={"raw": b"\0\xff", "text": "é".encode()})
    assert "[00 ff] in a and [00 fe]" in make().explain(make(attributes={"raw": b"\0\xfe"}))
    assert "regions is 2 in a and 0" in make().explain(make(regions=[]))
    assert "reads operand 0 in a and writes the global" in make().explain(
        make(effects=[Effect(Access.WRITE)])
    )


def test_a_refusal_leaves_the_builder_usable():
    builder = Builder()
    with pytest.raises(keel.Error, match="operand 0 is value 3, which is not defined"):
        builder.add_node("neg", [3], ["f32[]"])
    with pytest.raises(TypeError, match=r"write \['f32\[\]'\]"):
        builder.add_node("iota", [], "f32[]")
    with pytest.raises(ValueError, match="not both"):
        Effect(Access.READ, operand=0, result=0)
    assert builder.add_node("split", [], ["a", "b"]) == range(2)


def test_threads_may_share_a_builder():
    builder = Builder()
    with ThreadPoolExecutor(4) as pool:
        values = list(pool.map(lambda n: builder.add_node(f"op{n}", [], ["t"])[0], range(2000)))
    assert sorted(values) == list(range(2000))
