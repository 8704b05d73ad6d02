"""Runs every cell. A small network with random weights stands in for `speech`, which compiles slowly."""

import dataclasses
import os
from pathlib import Path

import jax
import nbformat
import numpy as np
from nbclient import NotebookClient

from enhancer import registry
from enhancer.saved.model_file import SavedModel, checksum, read_model_file, write_model_file
from experiments.configs import fracfusion_fast

ROOT = Path(__file__).parents[2]
SMALL = {
    "widths": (4,),
    "dilations": (1,),
    "band_sizes": (32,),
    "band_counts": (8,),
    "full_band_channels": 1,
    "full_band_width": 6,
    "use_structure": False,
}


def small_model():
    module = registry.build("fracfusion", fracfusion_fast.get_config().model.to_dict() | SMALL)
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), np.zeros((1, 1600), np.float32), 16_000))
    random = np.random.default_rng(0)
    params = jax.tree.map(lambda leaf: np.float32(random.normal(0, 0.2, leaf.shape)), shapes["params"])
    return SavedModel("fracfusion", dataclasses.asdict(module.config), params)


def test_the_tour_runs(tmp_path):
    folder, start = tmp_path / "notebooks", small_model()
    write_model_file(folder / "small.safetensors", start)
    notebook = nbformat.read(ROOT / "notebooks/tour.ipynb", as_version=4)
    (parameters,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    parameters.source += '\nMODEL, STEPS = "small.safetensors", 3'

    caches = {name: str(tmp_path / name) for name in ("ENHANCER_CACHE_DIR", "FRACFUSION_CACHE_DIR")}
    NotebookClient(notebook, timeout=280).execute(cwd=str(folder), env=os.environ | caches)

    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("<audio" in data.get("text/html", "") for data in shown) == 3
    assert sum("image/png" in data for data in shown) == 3
    tuned = read_model_file(folder / "runs/tour/tuned.safetensors")
    assert tuned.provenance["steps"] == 3
    assert checksum(tuned.params) != checksum(start.params)
    assert (folder / "runs/tour/tuned.onnx").stat().st_size > 10_000
