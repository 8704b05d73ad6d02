"""How each JAX primitive is written in ONNX.

A rule takes the graph, the equation and the names of its inputs, and returns the names of its results. It
raises NotImplementedError for a use of the primitive that it does not cover.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from enhancer.export.onnx_graph import Graph, Size

Equation = Any  # A JaxprEqn, whose variables all have shapes.
Rule = Callable[..., str | list[str]]

_SAME_MEANING = {
    "abs": "Abs", "add": "Add", "and": "And", "ceil": "Ceil", "copy": "Identity", "cos": "Cos", "div": "Div",
    "eq": "Equal", "erf": "Erf", "exp": "Exp", "floor": "Floor", "ge": "GreaterOrEqual", "gt": "Greater",
    "le": "LessOrEqual", "log": "Log", "logistic": "Sigmoid", "lt": "Less", "max": "Max", "min": "Min",
    "mul": "Mul", "neg": "Neg", "not": "Not", "or": "Or", "pow": "Pow", "round": "Round", "sign": "Sign",
    "sin": "Sin", "sqrt": "Sqrt", "stop_gradient": "Identity", "sub": "Sub", "tan": "Tan",
    "tanh": "Tanh",
}  # fmt: skip
_REDUCTIONS = {"reduce_sum": "ReduceSum", "reduce_max": "ReduceMax", "reduce_min": "ReduceMin"}


def _given(equation: Equation, index: int = 0) -> Any:
    return equation.invars[index].aval


def _result(equation: Equation) -> Any:
    return equation.outvars[0].aval


def _same_meaning(graph: Graph, equation: Equation, *inputs: str) -> str:
    return graph.node(_SAME_MEANING[equation.primitive.name], *inputs)


def _reduce(graph: Graph, equation: Equation, x: str) -> str:
    operator, axes = _REDUCTIONS[equation.primitive.name], graph.constant(equation.params["axes"])
    return graph.node(operator, x, axes, keepdims=0, noop_with_empty_axes=1)


def _arg_extreme(graph: Graph, equation: Equation, x: str) -> str:
    operator = "ArgMax" if equation.primitive.name == "argmax" else "ArgMin"
    index = graph.node(operator, x, axis=equation.params["axes"][0], keepdims=0)
    return graph.cast(index, _result(equation).dtype)


def _integer_pow(graph: Graph, equation: Equation, x: str) -> str:
    return graph.node("Pow", x, graph.constant(equation.params["y"], _result(equation).dtype))


def _select(graph: Graph, equation: Equation, which: str, *cases: str) -> str:
    if _given(equation).dtype != bool:
        raise NotImplementedError("a choice by index")
    return graph.node("Where", which, cases[1], cases[0])


def _reshape(graph: Graph, equation: Equation, x: str) -> str:
    order = equation.params["dimensions"] if equation.primitive.name == "reshape" else None
    return graph.reshape(graph.transpose(x, order or ()), _result(equation).shape)


def _spread(graph: Graph, x: str, placed: dict[int, Size], shape: Sequence[Size]) -> str:
    """Puts the axes of `x` where `placed` says, and repeats it along the others."""
    narrow = tuple(placed.get(axis, 1) for axis in range(len(shape)))
    x = graph.reshape(x, narrow)
    return x if narrow == tuple(shape) else graph.node("Expand", x, graph.sizes(shape))


def _broadcast(graph: Graph, equation: Equation, x: str) -> str:
    placed = dict(zip(equation.params["broadcast_dimensions"], _given(equation).shape, strict=True))
    return _spread(graph, x, placed, _result(equation).shape)


def _size(graph: Graph, size: Size) -> str:
    return graph.reshape(graph.sizes([size]), ())


def _iota(graph: Graph, equation: Equation) -> str:
    axis, result = equation.params["dimension"], _result(equation)
    count = graph.node("Range", graph.constant(0), _size(graph, result.shape[axis]), graph.constant(1))
    return _spread(graph, graph.cast(count, result.dtype), {axis: result.shape[axis]}, result.shape)


def _stack(graph: Graph, equation: Equation, *parts: str) -> str:
    axis = equation.params["axis"]
    return graph.node(
        "Concat", *(graph.node("Unsqueeze", x, graph.constant([axis])) for x in parts), axis=axis
    )


def _unstack(graph: Graph, equation: Equation, x: str) -> list[str]:
    axis = equation.params["axis"]
    return [graph.node("Gather", x, graph.constant(i), axis=axis) for i in range(len(equation.outvars))]


def _split(graph: Graph, equation: Equation, x: str) -> list[str]:
    return graph.split(x, equation.params["sizes"], equation.params["axis"])


def _slice(graph: Graph, equation: Equation, x: str) -> str:
    params, rank = equation.params, _given(equation).ndim
    if _given(equation).shape == _result(equation).shape:
        return x
    vectors = params["start_indices"], params["limit_indices"], range(rank), params["strides"] or [1] * rank
    return graph.node("Slice", x, *map(graph.sizes, vectors))


def _dynamic_slice(graph: Graph, equation: Equation, x: str, *indices: str) -> str:
    """Like JAX, it moves a start back until the block fits."""
    shape, sizes = _given(equation).shape, graph.sizes(_result(equation).shape)
    parts = [graph.reshape(graph.cast(index, np.int64), (1,)) for index in indices[: len(shape)]]
    starts = graph.node("Max", graph.node("Concat", *parts, axis=0), graph.constant(0))
    starts = graph.node("Min", starts, graph.node("Sub", graph.sizes(shape), sizes))
    return graph.node("Slice", x, starts, graph.node("Add", starts, sizes))


def _gather(graph: Graph, equation: Equation, x: str, starts: str) -> str:
    """Either one block, which is how JAX slices an array of symbolic size, or whole rows by index."""
    numbers, sizes = equation.params["dimension_numbers"], equation.params["slice_sizes"]
    axes, result = list(numbers.start_index_map), _result(equation)
    rest = [axis for axis in range(len(sizes)) if axis not in axes]
    starts = graph.cast(starts, np.int64)
    if _given(equation, 1).ndim == 1:
        starts = graph.node("Concat", starts, graph.constant([0] * len(rest)), axis=0)
        ends = graph.node("Add", starts, graph.sizes([sizes[axis] for axis in axes + rest]))
        return graph.reshape(graph.node("Slice", x, starts, ends, graph.constant(axes + rest)), result.shape)
    whole_rows = all(sizes[axis] == _given(equation).shape[axis] for axis in rest)
    if numbers.operand_batching_dims or set(numbers.collapsed_slice_dims) != set(axes) or not whole_rows:
        raise NotImplementedError("indexing by an array within a batch or a slice")
    rows = graph.node("GatherND", graph.transpose(x, axes + rest), starts)
    index_axes = [axis for axis in range(result.ndim) if axis not in numbers.offset_dims]
    return graph.transpose(rows, np.argsort([*index_axes, *numbers.offset_dims]).tolist())


def _pad(graph: Graph, equation: Equation, x: str, value: str) -> str:
    before, after, between = zip(*equation.params["padding_config"], strict=True)
    if any(between):
        raise NotImplementedError("padding between elements")
    return graph.node("Pad", x, graph.sizes(before + after), value)


def _dot(graph: Graph, equation: Equation, left: str, right: str) -> str:
    summed, batched = equation.params["dimension_numbers"]

    def as_matrices(x: str, side: int) -> str:
        shape = _given(equation, side).shape
        free = [axis for axis in range(len(shape)) if axis not in (*summed[side], *batched[side])]
        groups = [[axis] for axis in batched[side]] + ([summed[side], free] if side else [free, summed[side]])
        x = graph.transpose(x, [axis for group in groups for axis in group])
        return graph.reshape(x, [math.prod(shape[axis] for axis in group) for group in groups])

    rows, columns = as_matrices(left, 0), as_matrices(right, 1)
    # MatMul takes any number of leading axes, so they need not be joined and then parted again.
    whole = graph.shapes.get(graph.before_reshapes(rows), ())
    if not batched[0] and whole[-1:] == graph.shapes[rows][-1:]:
        product = graph.node("MatMul", graph.before_reshapes(rows), columns)
        graph.shapes[product] = (*whole[:-1], graph.shapes[columns][-1])
    else:
        product = graph.node("MatMul", rows, columns)
    return graph.reshape(product, _result(equation).shape)


def _convolve(graph: Graph, equation: Equation, x: str, kernel: str) -> str:
    params = equation.params
    if set(params["lhs_dilation"]) != {1} or params["batch_group_count"] != 1:
        raise NotImplementedError("a transposed convolution")
    input_order, kernel_order, output_order = params["dimension_numbers"]
    before, after = zip(*params["padding"], strict=True)
    if not all(isinstance(amount, int | np.integer) for amount in before + after):
        raise NotImplementedError("a convolution whose padding depends on the length")
    output = graph.node(
        "Conv",
        graph.transpose(x, input_order),
        graph.transpose(kernel, kernel_order),
        pads=before + after,
        strides=params["window_strides"],
        dilations=params["rhs_dilation"],
        group=params["feature_group_count"],
    )
    return graph.transpose(output, np.argsort(output_order).tolist())


RULES: dict[str, Rule] = {
    **dict.fromkeys(_SAME_MEANING, _same_meaning),
    **dict.fromkeys(_REDUCTIONS, _reduce),
    "argmax": _arg_extreme,
    "argmin": _arg_extreme,
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda graph, eq, *parts: graph.node("Concat", *parts, axis=eq.params["dimension"]),
    "conv_general_dilated": _convolve,
    "convert_element_type": lambda graph, eq, x: graph.cast(x, _result(eq).dtype),
    "device_put": lambda graph, _, *values: list(values),
    "dim_as_value": lambda graph, eq: graph.cast(_size(graph, eq.params["dim"]), _result(eq).dtype),
    "dot_general": _dot,
    "dynamic_slice": _dynamic_slice,
    "gather": _gather,
    "integer_pow": _integer_pow,
    "iota": _iota,
    "ne": lambda graph, _, x, y: graph.node("Not", graph.node("Equal", x, y)),
    "pad": _pad,
    "rem": lambda graph, _, x, y: graph.node("Mod", x, y, fmod=1),
    "reshape": _reshape,
    "rsqrt": lambda graph, _, x: graph.node("Reciprocal", graph.node("Sqrt", x)),
    "select_n": _select,
    "slice": _slice,
    "split": _split,
    "square": lambda graph, _, x: graph.node("Mul", x, x),
    "squeeze": _reshape,
    "stack": _stack,
    "transpose": lambda graph, eq, x: graph.transpose(x, eq.params["permutation"]),
    "unstack": _unstack,
}
