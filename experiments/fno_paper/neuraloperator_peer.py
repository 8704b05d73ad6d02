"""The FNO built from PyTorch's `neuraloperator`, run on our weights.

`speed` starts this in an environment that has PyTorch and need not have JAX. It reads FOLDER/given.npz,
writes FOLDER/output.npy and prints its timings as JSON.
"""

import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch
from neuralop.layers.spectral_convolution import SpectralConv
from torch.nn.functional import conv1d, gelu

from experiments.benchmarks.timing import time_calls

Layer = Callable[[torch.Tensor], torch.Tensor]


def _pointwise(arrays: Mapping[str, np.ndarray], name: str) -> Layer:
    kernel, bias = torch.tensor(arrays[f"{name}/kernel"].T[..., None]), torch.tensor(arrays[f"{name}/bias"])
    return lambda v: conv1d(v, kernel, bias)


def _fourier_layer(arrays: Mapping[str, np.ndarray], name: str) -> Layer:
    weights = torch.tensor(arrays[f"{name}/spectral/weights"])
    modes, width = weights.shape[:2]
    # It counts negative frequencies among its modes.
    spectral = SpectralConv(width, width, (2 * modes - 2,), bias=False)
    spectral.weight.tensor.data = torch.complex(*weights.unbind(2)).permute(1, 2, 0).contiguous()
    local = _pointwise(arrays, f"{name}/local")
    return lambda v: gelu(local(v) + spectral(v))


@torch.inference_mode()
def main(folder: Path) -> None:
    arrays = np.load(folder / "given.npz")
    lift, project, output = (_pointwise(arrays, name) for name in ("lift", "project", "output"))
    depth = sum(name.endswith("spectral/weights") for name in arrays)
    layers = [_fourier_layer(arrays, f"layer_{index}") for index in range(depth)]
    waveform = torch.tensor(arrays["waveform"])

    def network() -> torch.Tensor:
        level = waveform.square().mean(1, keepdim=True).sqrt()
        v = lift(
            torch.stack([waveform / level, torch.linspace(0, 1, waveform.shape[1]).expand_as(waveform)], 1)
        )
        for layer in layers:
            v = layer(v)
        return output(gelu(project(v)))[:, 0] * level

    np.save(folder / "output.npy", network().numpy())
    print(json.dumps(time_calls(network)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
