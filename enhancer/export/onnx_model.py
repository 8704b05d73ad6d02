"""From a JAX function of arrays to an ONNX model, by way of its jaxpr.

jax2onnx cannot pad or slice by an amount that depends on a symbolic length, which framing needs.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from jax.extend import core
from jax.interpreters import partial_eval
from onnx import helper

from enhancer.export.onnx_graph import Graph, element_type
from enhancer.export.onnx_rules import RULES

INPUT, OUTPUT = "noisy", "enhanced"
OPSET = 18
# Primitives that only wrap a program, and the parameter that holds it.
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr", "remat2": "jaxpr"}
# Functions of `jax.nn` that ONNX has as one operator.
_WHOLE_FUNCTIONS = {"hard_silu": "HardSwish"}
_USED_BY = {"scan": " (a loop, as in a GRU or an LSTM)", "while": " (a loop)"}


def _translate(graph: Graph, program: Any, *inputs: str) -> list[str]:
    jaxpr, constants = getattr(program, "jaxpr", program), getattr(program, "consts", ())
    names = dict(zip(jaxpr.invars, inputs, strict=True))
    for variable, value in zip(jaxpr.constvars, constants, strict=True):
        names[variable] = graph.constant(value, variable.aval.dtype)

    def name_of(atom: Any) -> str:
        dtype = atom.aval.dtype
        if isinstance(atom, core.Literal):
            return graph.constant(atom.val, dtype)
        graph.shapes[names[atom]] = atom.aval.shape
        return names[atom]

    for equation in jaxpr.eqns:
        primitive, arguments = equation.primitive.name, map(name_of, equation.invars)
        if any(jnp.issubdtype(variable.aval.dtype, np.complexfloating) for variable in equation.outvars):
            raise NotImplementedError("complex arithmetic")
        if primitive not in _CALLS and primitive not in RULES:
            raise NotImplementedError(f"the operation {primitive!r}{_USED_BY.get(primitive, '')}")
        if primitive == "jit" and equation.params["name"] in _WHOLE_FUNCTIONS:
            results: str | list[str] = graph.node(_WHOLE_FUNCTIONS[equation.params["name"]], *arguments)
        elif primitive in _CALLS:
            results = _translate(graph, equation.params[_CALLS[primitive]], *arguments)
        else:
            results = RULES[primitive](graph, equation, *arguments)
        names.update(zip(equation.outvars, [results] if isinstance(results, str) else results, strict=True))
    return [name_of(atom) for atom in jaxpr.outvars]


def to_onnx(
    function: Callable[..., Any],
    inputs: Mapping[str, jax.ShapeDtypeStruct],
    outputs: Sequence[str],
    metadata: Mapping[str, str],
) -> onnx.ModelProto:
    """Raises NotImplementedError, naming the operation, if `function` uses one that has no rule.

    Only the first of `inputs` may have symbolic sizes.
    """
    program = jax.make_jaxpr(function)(*inputs.values())
    graph = Graph(first := next(iter(inputs)), inputs[first].shape)
    # What nothing uses must not be an obstacle, such as the random key that an RNN's first state is given.
    used, _ = partial_eval.dce_jaxpr(program.jaxpr, [True] * len(outputs), instantiate=True)
    results = _translate(graph, core.ClosedJaxpr(used, program.consts), *inputs)

    def declare(name: str, array: Any) -> onnx.ValueInfoProto:
        shape = [size if isinstance(size, int) else str(size) for size in array.shape]
        return helper.make_tensor_value_info(name, element_type(array.dtype), shape)

    nodes, constants = graph.leading_to(results)
    nodes += [
        helper.make_node("Identity", [result], [name]) for result, name in zip(results, outputs, strict=True)
    ]
    ends = list(map(declare, inputs, inputs.values())), list(map(declare, outputs, program.out_avals))
    model = helper.make_model_gen_version(
        helper.make_graph(nodes, "enhance", *ends, constants),
        producer_name="fracfusion-jax",
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    helper.set_model_props(model, dict(metadata))
    return model
