"""Writes a model as .safetensors, .stablehlo or .onnx, and checks the file against JAX.

python -m experiments.export --model=speech --output=speech.onnx [--sample_rate=48000]
"""

from absl import flags

from experiments import script

_MODEL = flags.DEFINE_string("model", "speech", "A bundled name, a model file, a workdir or a checkpoint.")
_STEP = flags.DEFINE_string("step", "best", "Which of a workdir's checkpoints: best, latest or a number.")
_OUTPUT = flags.DEFINE_string("output", None, "The file. Its suffix chooses the format.", required=True)
_RATE = flags.DEFINE_integer("sample_rate", 16000, "The rate of the audio that a graph will be given.")
_OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace the output if it exists.")
_STREAMING = flags.DEFINE_bool(
    "streaming", False, "For a causal model: an ONNX graph of one hop, with state."
)


def main() -> None:
    from enhancer.export import export
    from enhancer.saved.locate import open_model

    difference = export(
        open_model(_MODEL.value, _STEP.value), _OUTPUT.value, _RATE.value, _OVERWRITE.value, _STREAMING.value
    )
    print(f"Wrote {_OUTPUT.value}. Its largest difference from JAX was {difference:.1e}.")


if __name__ == "__main__":
    script.run(main)
