"""The command from start to finish."""

import contextlib
import hashlib
import importlib.util
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from enhancer.cli.arguments import PIPE, Arguments, parse
from signal_core.errors import InputError

if TYPE_CHECKING:
    from enhancer.model import Model

# What a shell reports of a program that a closed pipe has stopped.
_PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(argv)
    try:
        return run(args)
    except BrokenPipeError:
        return _PIPE_CLOSED
    except InputError as error:
        print(f"enhancer: {error}", file=sys.stderr)
    except OSError as error:
        print(f"enhancer: {error.filename or args.inputs[0]}: {error.strerror or error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("enhancer: interrupted; no partial file was left", file=sys.stderr)
        return 130
    return 1


def run(args: Arguments) -> int:
    """Enhances the inputs, and returns the exit status."""
    if args.output == PIPE and sys.stdout.isatty():
        raise InputError("will not write sound to a terminal; pipe it, or give -o a file")
    if PIPE in args.inputs and sys.stdin.isatty():
        raise InputError("will not read sound from a terminal; pipe it, or give a file")
    if args.plot and not importlib.util.find_spec("matplotlib"):
        raise InputError("--plot needs matplotlib: pip install matplotlib")
    from enhancer.cli import gpu, jobs
    from enhancer.cli.console import Console
    from enhancer.cli.files import FileEnhancer

    inputs = jobs.expanded(args.inputs)
    single = jobs.single_job(inputs, args)  # Before the model is opened, so that a mistake is told at once.
    gpu.mention_an_idle_gpu()
    model = open_for_command(args.model)
    if args.annotate and model.policy.audible:
        raise InputError("--annotate is for radio signals; use --model em")
    work = (
        jobs.Jobs([single])
        if single
        else jobs.many_jobs(inputs, args, model.policy.audible, _settings(model, args))
    )
    with contextlib.closing(Console([*(job.source for job in work.todo), *work.refused])) as console:
        for path, cause in work.refused.items():
            console.failed(path, cause)
        FileEnhancer(model, args, console).run(work.todo)
    if not single:
        console.summarise(len(work.done), work.passed_over)
    return 1 if console.failures else 0


def open_for_command(name: str) -> "Model":
    """A model whose programs are kept on disk."""
    from enhancer.engine.program_cache import ProgramCache
    from enhancer.engine.programs import Programs
    from enhancer.model import Model
    from enhancer.process import program_folder
    from enhancer.saved.locate import open_model

    saved = open_model(name)
    return Model(saved, Programs(saved, ProgramCache(program_folder(), saved)), one_shape=True)


def _settings(model: "Model", args: Arguments) -> str:
    """A digest of everything but the input that decides an output."""
    from enhancer.saved.model_file import describe

    described = describe(model.saved)
    which = [described[name] for name in ("architecture", "config", "checksum")]
    how = args.limit_db, args.bitrate, args.tracks, args.raw, args.rate, args.channels
    if args.annotate:  # Left out otherwise, so that what earlier releases cleaned still counts as done.
        which.append("annotated")
    return hashlib.sha256(repr((which, how)).encode()).hexdigest()[:24]
