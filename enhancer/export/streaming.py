"""A causal model's step as a stateful ONNX graph: a hop of samples and the state in, and the same out."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from enhancer.saved.model_file import Params, as_variables
from signal_core.causal import CausalModel

STATE, NEXT_STATE = "state", "next_state"


def step_graph(module: CausalModel, params: Params, sample_rate: int, metadata: Mapping[str, str]) -> bytes:
    from enhancer.export.onnx_model import INPUT, OUTPUT, to_onnx

    def step(samples: Any, state: Any) -> tuple[Any, Any]:
        return module.apply(as_variables(params), state, samples, sample_rate, method="step")[::-1]

    hop = jax.ShapeDtypeStruct((1, module.hop(sample_rate)), np.float32)
    _, state = jax.eval_shape(step, hop, None)
    sizes = {"hop_samples": hop.shape[1], "lag_samples": hop.shape[1], "state_size": state.shape[1]}
    described = {**metadata, **{name: str(size) for name, size in sizes.items()}}
    return to_onnx(step, {INPUT: hop, STATE: state}, [OUTPUT, NEXT_STATE], described).SerializeToString()


def run_steps(session: Any, waveform: Float[np.ndarray, " samples"]) -> Float[np.ndarray, " samples"]:
    """A whole recording through an onnxruntime session of such a graph, as its metadata describes it."""
    sizes = session.get_modelmeta().custom_metadata_map
    hop, lag, size = (int(sizes[name]) for name in ("hop_samples", "lag_samples", "state_size"))
    state, pieces = np.zeros((1, size), np.float32), []
    for samples in np.pad(waveform, (0, lag + -len(waveform) % hop)).reshape(-1, 1, hop):
        piece, state = session.run(None, {session.get_inputs()[0].name: samples, STATE: state})
        pieces.append(piece[0])
    return np.concatenate(pieces)[lag : lag + len(waveform)]
