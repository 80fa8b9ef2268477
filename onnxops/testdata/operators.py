"""Makes seeded cases of single operators, with ONNX Runtime's answers.

They have the shapes that ONNX's own node tests lack: not square, with axes of length 1,
and with negative axes. record.py writes them.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import numpy.typing as npt
import onnx

Array = npt.NDArray[np.generic]
Attribute = int | float | str | Sequence[int] | Sequence[float] | Sequence[str] | Array

rng = np.random.default_rng(1)

SHAPES: list[tuple[int, ...]] = [(), (1,), (3,), (1, 1), (1, 3), (3, 1), (2, 3)]
SHAPES += [(1, 1, 1), (1, 3, 1), (2, 1, 3), (2, 3, 1), (1, 2, 3), (2, 3, 2, 3)]
SPECIAL = [-np.inf, -1e4, -90, -2, -1, -0.5, -0.0, 0, 1e-3, 0.5, 1, 3, 90, 1e4, np.inf]


@dataclass
class Node:
    """A model of one node. An input is left out where it is None."""

    op: str
    inputs: Sequence[Array | None]
    attributes: dict[str, Attribute] = field(default_factory=dict)
    outputs: Sequence[str] = ("y",)

    def model(self) -> tuple[onnx.ModelProto, dict[str, Array]]:
        """The first input is fed. The others are weights, which every run shares."""
        names = ["" if v is None else f"x{i}" for i, v in enumerate(self.inputs)]
        given = {n: v for n, v in zip(names, self.inputs, strict=True) if v is not None}
        fed = {n: v for n, v in given.items() if n == "x0" or v.size == 0}
        attributes = {
            name: onnx.numpy_helper.from_array(v) if isinstance(v, np.ndarray) else v
            for name, v in self.attributes.items()
        }
        domain = "ai.onnx.ml" if self.op in ("Scaler", "LinearRegressor") else ""
        node = onnx.helper.make_node(
            self.op, names, self.outputs, "n", domain=domain, **attributes
        )
        graph = onnx.helper.make_graph(
            [node],
            "g",
            [describe(n, v) for n, v in fed.items()],
            [onnx.helper.make_empty_tensor_value_info(n) for n in self.outputs if n],
            [onnx.numpy_helper.from_array(given[n], n) for n in given if n not in fed],
        )
        opsets = [onnx.helper.make_opsetid(*o) for o in (("", 17), ("ai.onnx.ml", 1))]
        return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), fed


def describe(name: str, v: Array) -> onnx.ValueInfoProto:
    element = onnx.helper.np_dtype_to_tensor_dtype(v.dtype)
    return onnx.helper.make_tensor_value_info(name, element, v.shape)


def some(shape: Sequence[int], dtype: str = "float32") -> Array:
    """Returns small numbers, among which ties are common and 0 is not."""
    if dtype == "bool":
        return np.asarray(rng.integers(0, 2, shape), dtype)
    signs = 1 if dtype.startswith("u") else rng.choice([-1, 1], shape)
    scale = 0.25 if dtype.startswith("f") else 1
    return np.asarray(rng.integers(1, 8, shape) * signs * scale, dtype)


def ints(*values: int) -> Array:
    return np.array(values, "int64")


def pick(*choices: int) -> int:
    return int(rng.choice(choices))


def elementwise() -> Iterator[Node]:
    special = np.array([*SPECIAL, np.nan], "float32")
    unary = "Abs Acos Acosh Asin Asinh Atan Atanh Cos Cosh Sin Sinh Tan Sqrt Exp Log"
    for op in unary.split():
        yield Node(op, [special])
        yield from (Node(op, [some(shape)]) for shape in SHAPES[:6])
    for shape in SHAPES:
        yield Node("Not", [some(shape, "bool")])
        yield Node("Abs", [some(shape, "int32")])
        yield Node("Shrink", [some(shape)], {"lambd": 0.75, "bias": 0.5})
        yield Node("Shrink", [some(shape)])
        if shape:
            yield Node("PRelu", [some(shape, "int32"), some(shape[-1:], "int32")])
    comparisons = "Equal Less LessOrEqual Greater GreaterOrEqual"
    for op in f"Add Sub Mul Div Pow And Or Xor {comparisons}".split():
        logical = op in ("And", "Or", "Xor")
        dtypes = ["float32", "float64", "int32", "int64"][: 2 if op == "Pow" else 4]
        for a, b in itertools.product(SHAPES, SHAPES):
            if rng.random() < (0.5 if np.prod(a) * np.prod(b) == 1 else 0.1):
                dtype = "bool" if logical else str(rng.choice(dtypes))
                yield Node(op, [some(a, dtype), some(b, dtype)])
        if not logical:
            yield Node(op, [special[:, None], special])
    yield Node("Equal", [some((2, 3), "bool"), some((3,), "bool")])
    yield Node("Pow", [some((2, 3)), ints(3)])
    yield Node("Add", [some((2,), "uint64"), np.array([2**63, 5], "uint64")])
    for source, to in itertools.product(("float32", "int64", "uint16"), (1, 6, 7, 11)):
        yield from (Node("Cast", [some(s, source)], {"to": to}) for s in SHAPES[:4])


def rearranging() -> Iterator[Node]:
    for shape in SHAPES:
        x, rank = some(shape, str(rng.choice(["float32", "int64"]))), len(shape)
        yield from (Node(op, [x]) for op in ("Shape", "Squeeze", "Transpose"))
        for to in ((-1,), (1, -1), (0, -1), (-1, 1, 1), (3, -1), (4, -1), (), (-1, -1)):
            yield Node("Reshape", [x, ints(*to)])
        for to in ((), (1,), (3,), (2, 1, 1), (2, 3), (0, 1)):
            yield Node("Expand", [x, ints(*to)])
        for value in (None, some((1,)), some((1,), "int64"), some((1,), "bool")):
            attributes: dict[str, Attribute] = {} if value is None else {"value": value}
            yield Node("ConstantOfShape", [ints(*shape)], attributes)
        yield Node("Constant", [], {"value": x})
        for order in itertools.islice(itertools.permutations(range(rank)), 9):
            if order:
                yield Node("Transpose", [x], {"perm": order})
        yield Node("Unsqueeze", [x, ints(-1, 0)])
        for axis in range(-rank - 1, rank + 1):
            at: dict[str, Attribute] = {"axis": axis}
            yield from (Node(op, [x, ints(axis)]) for op in ("Squeeze", "Unsqueeze"))
            yield from (Node(op, [x], at) for op in ("Flatten", "Concat"))
            yield Node("Hardmax", [some(shape)], at)
            for indexes in (
                np.array(-1),
                ints(0),
                ints(0, -1, 0),
                ints(-1, 0)[:, None],
            ):
                yield Node("Gather", [x, indexes], at)
            if -rank <= axis < rank:
                longer = np.concatenate([x, x + 1], axis)
                yield Node("Concat", [x, longer, x + 2], at)
                yield Node("Split", [longer], at, ("y", "z"))
    yield Node("Concat", [some((2, 3)), some((3, 2))], {"axis": 0})
    yield Node("Concat", [some((1, 3)), some((3, 1))], {"axis": 0})
    yield Node("Concat", [some((1, 3)), some((3,))], {"axis": 0})
    yield Node("Concat", [some((2,)), some((2,), "int32")], {"axis": 0})
    yield Node("Reshape", [some((2, 3)), ints(-2, -3)])
    yield Node("Gather", [some((2, 3)), ints(2)])
    yield Node("Transpose", [some((2, 3, 1))], {"perm": (0, 0, 1)})
    for name, v in (("value_float", 1.5), ("value_int", 2), ("value_ints", (3,))):
        yield Node("Constant", [], {name: v})


def slices() -> Iterator[Node]:
    bounds = (0, 1, 2, -1, -2, 4, 9, -9, 2**62, -(2**63))
    for _ in range(150):
        x = some([pick(1, 2, 5) for _ in range(pick(1, 2, 3))])
        axes = rng.permutation(x.ndim)[: pick(1, 2)] - pick(0, x.ndim)
        starts, ends = (ints(*(pick(*bounds) for _ in axes)) for _ in range(2))
        steps = ints(*(pick(1, 1, 2, 3, -1, -2) for _ in axes))
        yield Node("Slice", [x, starts, ends, axes, steps][: pick(3, 4, 5, 5, 5)])
    yield Node("Slice", [some((4,)), ints(0), ints(4), None, ints(0)])


def products() -> Iterator[Node]:
    batches: list[tuple[int, ...]] = [(), (), (1,), (2,), (2, 1), (1, 3), (2, 3)]
    for m, k, n in itertools.product((1, 3), (1, 2), (1, 4)):
        for _ in range(10):
            a, b = (batches[rng.integers(len(batches))] for _ in range(2))
            yield Node("MatMul", [some((*a, m, k)), some((*b, k, n))])
        yield Node("MatMul", [some((k,)), some((2, k, n))])
        yield Node("MatMul", [some((m, k), "float64"), some((k,), "float64")])
        yield Node("MatMul", [some((k,)), some((k,))])
        yield Node("MatMul", [some((m, k)), some((k + 1, n))])
        for ta, tb in itertools.product((0, 1), (0, 1)):
            for c in (None, (), (n,), (m, 1), (m, n)):
                x, w = some((k, m) if ta else (m, k)), some((n, k) if tb else (k, n))
                settings: dict[str, Attribute] = {"transA": ta, "transB": tb}
                settings |= {"alpha": 0.5, "beta": 2.0} if pick(0, 1) else {}
                yield Node("Gemm", [x, w, None if c is None else some(c)], settings)
        weights = [float(v) for v in some((n * k,))]
        linear: dict[str, Attribute] = {"coefficients": weights, "targets": n}
        yield Node(
            "LinearRegressor", [some((m, k))], linear | {"intercepts": weights[:n]}
        )
        yield Node(
            "Scaler", [some((m, k))], {"offset": weights[:k], "scale": weights[:k]}
        )

    # A BLAS that skips zeros loses the NaN of 0 times infinity.
    zeros = np.array([[0, 1, 2], [3, 4, 0]], "float32")
    wild = np.array([[np.inf, 1], [2, 3], [4, np.nan]], "float32")
    yield Node("MatMul", [zeros, wild])
    yield Node("MatMul", [zeros, np.stack([wild, wild[::-1]])])
    yield Node("Gemm", [zeros, wild])
    yield Node("Gemm", [zeros.T, wild], {"transA": 1})
    yield Node("Gemm", [zeros, wild.T], {"transB": 1})
    yield Node("Gemm", [zeros, zeros.T, wild[0]], {"beta": 0.0})
    yield Node("Conv", [wild[None], zeros[:, :, None]])


def convolutions() -> Iterator[Node]:
    for _ in range(200):
        axes, groups = pick(1, 2, 2), pick(1, 1, 2, 3)
        inputs, outputs = pick(1, 3), groups * pick(1, 2)
        x = some([pick(1, 2), groups * inputs, *(pick(1, 4, 7) for _ in range(axes))])
        w = some([outputs, inputs, *(pick(1, 2, 3) for _ in range(axes))])
        mode = str(
            rng.choice(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
        )
        settings: dict[str, Attribute] = {"auto_pad": mode, "group": groups}
        settings["strides"] = [pick(1, 1, 2, 3) for _ in range(axes)]
        if mode == "NOTSET":
            settings["pads"] = [pick(0, 1, 3) for _ in range(2 * axes)]
        if not mode.startswith("SAME"):  # for which ONNX Runtime has no dilations
            settings["dilations"] = [pick(1, 1, 2) for _ in range(axes)]
        yield Node("Conv", [x, w, some([outputs])][: pick(2, 3)], settings)


def recurrent() -> Iterator[Node]:
    for (op, gates), _ in itertools.product(
        (("RNN", 1), ("GRU", 3), ("LSTM", 4)), range(40)
    ):
        time, batch, features, hidden = pick(1, 3), pick(1, 3), pick(1, 2), pick(1, 4)
        state, rows = (1, batch, hidden), gates * hidden
        optional = [(1, 2 * rows), None, state]
        optional += [state, (1, 3 * hidden)] if op == "LSTM" else []
        x = np.multiply(some((time, batch, features)), np.float32(pick(1, 1, 1, 300)))
        inputs: list[Array | None] = [
            x,
            some((1, rows, features)),
            some((1, rows, hidden)),
        ]
        inputs += [some(s) if s and pick(0, 1) else None for s in optional]
        settings: dict[str, Attribute] = {"hidden_size": hidden}
        if op == "GRU":
            settings["linear_before_reset"] = pick(0, 1)
        if pick(0, 1):
            names = {"RNN": ["Relu"], "GRU": ["Sigmoid", "Tanh"]}
            settings["activations"] = names.get(op, ["Sigmoid", "Tanh", "Relu"])
        outputs = [("all",), ("", "last"), ("all", "last", "cell")][pick(0, 1, 2)]
        yield Node(op, inputs, settings, outputs[: 3 if op == "LSTM" else 2])


def every_dtype() -> Iterator[Node]:
    codes = (1, 2, 3, 4, 5, 6, 7, 9, 11, 12, 13)
    names = [onnx.helper.tensor_dtype_to_np_dtype(code).name for code in codes]
    for name in names:
        x = np.array([[0, 1, 2], [100, 5, 0]]).astype(name)
        yield from (Node("Cast", [x], {"to": to}) for to in codes)
        yield from (Node(op, [x]) for op in ("Transpose", "Abs") if name != "bool")
        yield Node("Concat", [x, x[:, :1]], {"axis": 1})
        yield Node("Gather", [x, ints(2, 0)], {"axis": 1})
        for op in ("Add", "Sub", "Mul", "Div", "Less", "Equal"):
            if name != "bool":
                yield Node(op, [some((2, 3), name), some((2, 1), name)])
    yield Node("Cast", [np.array([*SPECIAL, np.nan], "float32")], {"to": 9})
    yield Node("Add", [some((2, 2100)), some((2, 1))])
    yield Node("Less", [some((2100,)), some(())])
    for start, end in itertools.product((-9, -1, 0, 1, 9), repeat=2):
        yield Node("Shape", [some((2, 3, 4))], {"start": start, "end": end})
    for allow, to in itertools.product((0, 1), ((0, 3), (3, 0), (-1, 2), (0, -1))):
        for shape in (0, 3), (2, 3):
            yield Node("Reshape", [some(shape), ints(*to)], {"allowzero": allow})
    for ta, tb in itertools.product((0, 1), (0, 1)):
        x, w, c = (some(s, "float64") for s in ((3, 3), (3, 3), (3,)))
        yield Node("Gemm", [x, w, c], {"transA": ta, "transB": tb, "alpha": 0.3})
    for name in ("float32", "float64", "int64"):
        x = some((3, 2), name)
        yield Node("Scaler", [x], {"offset": [1.0, 2.0], "scale": [0.5, 3.0]})
        yield Node("Scaler", [x[0]], {"offset": [1.0], "scale": [0.5]})
    plain: dict[str, Attribute] = {"coefficients": [1.0, 2.0], "post_transform": "NONE"}
    yield from (Node("LinearRegressor", [some(s)], plain) for s in ((3, 2), (2,)))


def nodes() -> Iterator[Node]:
    kinds = elementwise, rearranging, slices, products, convolutions, recurrent
    for kind in *kinds, every_dtype:
        yield from kind()
