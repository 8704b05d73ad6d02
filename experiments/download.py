"""Downloads a public corpus and lays it out for training. The same command resumes.

python -m experiments.download --corpus=voicebank|librispeech+demand --output_dir=DIR
"""

import shlex
from pathlib import Path

from absl import flags

from data_pipelines.corpora.download import CORPORA, download
from experiments import script

_CORPUS = flags.DEFINE_enum("corpus", None, list(CORPORA), "Which corpus.", required=True)
_OUTPUT = flags.DEFINE_string("output_dir", None, "The folder that is to be data.root.", required=True)
_MIRROR = flags.DEFINE_string("mirror", "", "A URL under which all the archives lie, by their usual names.")
flags.register_validator(_OUTPUT, lambda path: path != "", "--output_dir is empty")


def main() -> None:
    corpus, root = CORPORA[_CORPUS.value], Path(_OUTPUT.value).expanduser()
    download(corpus, root, _MIRROR.value)
    print(
        "To train on it, give experiments.train these flags:\n"
        f"--config.data.root={shlex.quote(str(root))} --config.data.kind={corpus.kind} "
        f"--config.data.layout={corpus.layout}"
    )


if __name__ == "__main__":
    script.run(main)
