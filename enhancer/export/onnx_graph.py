"""An ONNX graph under construction, with JAX's symbolic sizes computed from its input's shape."""

import ast
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Size = Any  # An int, or a symbolic dimension of `jax.export`.

_OPERATORS = {ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul", ast.Pow: "Pow"}
_FUNCTIONS = {"mod": "Mod", "max": "Max", "min": "Min"}


def element_type(dtype: np.typing.DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    """Values are known by name. Asking twice for the same constant or node gives the first one back."""

    def __init__(self, input_name: str, input_shape: Sequence[Size]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.shapes: dict[str, tuple[Size, ...]] = {}  # Of the values for which they are known.
        self._reshaped: dict[str, str] = {}
        self._input = input_name
        self._axes = {str(size): axis for axis, size in enumerate(input_shape)}
        self._names: dict[Any, str] = {}

    def constant(self, value: np.typing.ArrayLike, dtype: np.typing.DTypeLike = np.int64) -> str:
        array = np.asarray(value, dtype)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._names:
            self._names[key] = f"constant_{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(array, self._names[key]))
        return self._names[key]

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        key = (operator, inputs, repr(attributes))
        if key not in self._names:
            self._names[key] = name = f"{operator.lower()}_{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return self._names[key]

    def split(self, value: str, sizes: Sequence[Size], axis: int) -> list[str]:
        inputs, name = [value, self.sizes(sizes)], f"split_{len(self.nodes)}"
        parts = [f"{name}_{index}" for index in range(len(sizes))]
        self.nodes.append(helper.make_node("Split", inputs, parts, name, axis=axis))
        return parts

    def sizes(self, sizes: Sequence[Size]) -> str:
        """An int64 vector."""
        if all(isinstance(size, int | np.integer) for size in sizes):
            return self.constant(list(sizes))
        # JAX offers a symbolic size only as text, such as "2*floordiv(samples + 319, 320)".
        trees = [ast.parse(str(size).replace("^", "**"), mode="eval").body for size in sizes]
        return self.node("Concat", *map(self._evaluate, trees), axis=0)

    def reshape(self, value: str, shape: Sequence[Size]) -> str:
        """A live step's time goes by its count of nodes, so reshapes in a row become one, or none."""
        source = self.before_reshapes(value)
        if self.shapes.get(source) == tuple(shape):
            return source
        result = self.node("Reshape", source, self.sizes(shape), allowzero=1)
        self.shapes[result], self._reshaped[result] = tuple(shape), source
        return result

    def before_reshapes(self, value: str) -> str:
        return self._reshaped.get(value, value)

    def leading_to(self, results: Sequence[str]) -> tuple[list[onnx.NodeProto], list[onnx.TensorProto]]:
        """The nodes and the constants that `results` depend on."""
        needed, nodes = set(results), []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        return nodes[::-1], [constant for constant in self.constants if constant.name in needed]

    def transpose(self, value: str, order: Sequence[int]) -> str:
        order = [int(axis) for axis in order]
        shape = self.shapes.get(value)
        if shape and (moved := [axis for axis in order if shape[axis] != 1]) == sorted(moved):
            return self.reshape(value, [shape[axis] for axis in order])
        return value if order == sorted(order) else self.node("Transpose", value, perm=order)

    def cast(self, value: str, dtype: np.typing.DTypeLike) -> str:
        return self.node("Cast", value, to=element_type(dtype))

    def _evaluate(self, tree: ast.expr) -> str:
        match tree:
            case ast.Constant(int(value)):
                return self.constant([value])
            case ast.Name(name):
                return self.node("Shape", self._input, start=self._axes[name], end=self._axes[name] + 1)
            case ast.UnaryOp(ast.USub(), operand):
                return self.node("Neg", self._evaluate(operand))
            case ast.BinOp(left, operator, right):
                return self.node(_OPERATORS[type(operator)], self._evaluate(left), self._evaluate(right))
            case ast.Call(ast.Name("floordiv"), operands):
                # Div rounds toward zero, so the remainder is taken off first.
                top, bottom = map(self._evaluate, operands)
                return self.node("Div", self.node("Sub", top, self.node("Mod", top, bottom)), bottom)
            case ast.Call(ast.Name(name), operands):
                return self.node(_FUNCTIONS[name], *map(self._evaluate, operands))
        raise NotImplementedError(f"the size {ast.unparse(tree)}")
