import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from data_pipelines.sources import KINDS
from enhancer.registry import ARCHITECTURES
from enhancer.saved.locate import open_model
from enhancer.saved.model_file import flatten

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def tiny():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(HERE)
        module = importlib.import_module("tiny")
        patch.setitem(ARCHITECTURES, "tiny", module.ARCHITECTURE["tiny"])
        patch.setitem(KINDS, "tones", module.KIND["tones"])
        yield module


@pytest.fixture
def config(tiny):
    return tiny.get_config()


class Run:
    """A workdir, and the real command that trains the tiny config in it."""

    def __init__(self, path):
        self.path = path

    def start(self, *flags, devices=1, fault="", within=()):
        command = [*within, sys.executable, "-m", "experiments.train", f"--config={HERE / 'tiny_config.py'}"]
        environment = os.environ | {"JAX_PLATFORMS": "cpu"}
        if devices:
            environment["JAX_NUM_CPU_DEVICES"] = str(devices)
        return subprocess.Popen(
            [*command, f"--workdir={self.path}", *flags],
            env=environment | {"TINY_FAULT": fault},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    @staticmethod
    def finish(process, status=0):
        try:
            output = process.communicate(timeout=200)[1]
        finally:
            process.kill()
        assert process.returncode == status, output
        return output

    def command(self, *flags, status=0, **options):
        return self.finish(self.start(*flags, **options), status)

    def weights(self, step="latest"):
        return np.concatenate([leaf.ravel() for leaf in flatten(open_model(self.path, step).params).values()])

    def rows(self, split):
        rows = map(json.loads, (self.path / "metrics.jsonl").read_text().splitlines())
        return [row for row in rows if row["split"] == split]

    def checkpoints(self):
        return {entry.name for entry in (self.path / "checkpoints").iterdir()}


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path / "run")


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The tiny config, trained in one go on one device."""
    run = Run(tmp_path_factory.mktemp("unbroken"))
    run.command("--config.keep_checkpoints=3")
    return run
