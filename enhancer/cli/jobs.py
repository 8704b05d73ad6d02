"""Which output each input goes to, decided before anything is written."""

import dataclasses
import functools
import glob
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from enhancer.cli.arguments import PIPE, Arguments
from enhancer.cli.ledger import Ledger, Verdict
from signal_core.audio_io.destination import Destination
from signal_core.audio_io.files import check_writable, find_files
from signal_core.audio_io.table import (
    FORMATS,
    RAW_IQ_TYPES,
    files_of,
    files_read_for,
    format_of,
    stem_of,
    suffix_of,
    with_stem_ending,
)
from signal_core.errors import InputError

Identity = tuple[int, int]
_OVERWRITE = "pass --overwrite to replace it"
_REFUSALS = {
    Verdict.NOT_OURS: f"already exists, and is not known to be made from it; {_OVERWRITE}",
    Verdict.OTHER_INPUT: f"was made from another recording; use another folder, or {_OVERWRITE}",
}


@dataclasses.dataclass(frozen=True)
class Job:
    """`source` is None for standard input. With `keep_earlier`, the output that is there is renamed first."""

    source: Path | None
    destination: Destination
    plot: Path | None = None
    removed: Destination | None = None
    ledger: Ledger | None = None
    keep_earlier: bool = False

    @property
    def outputs(self) -> list[Path]:
        recordings = [each.path for each in (self.destination, self.removed) if each and each.path]
        return [file for path in recordings for file in files_of(path)] + ([self.plot] if self.plot else [])


@dataclasses.dataclass
class Jobs:
    """`refused` maps an input to why it can have no output. `passed_over` are not taken for inputs."""

    todo: list[Job] = dataclasses.field(default_factory=list)
    done: list[Job] = dataclasses.field(default_factory=list)
    refused: dict[Path, str] = dataclasses.field(default_factory=dict)
    passed_over: list[Path] = dataclasses.field(default_factory=list)


def expanded(inputs: Sequence[str]) -> list[str]:
    """`inputs` with patterns filled in, which Windows's shells leave to the program."""
    matches = ([] if os.path.lexists(word) else sorted(glob.glob(word, recursive=True)) for word in inputs)  # noqa: PTH207
    return list(
        dict.fromkeys(name for word, found in zip(inputs, matches, strict=True) for name in found or [word])
    )


def is_raw(path: Path | None, args: Arguments) -> bool:
    """Whether --raw describes `path`. A suffix that names another format or type has the last word."""
    suffix = suffix_of(path) if path else ""
    return bool(args.raw) and (
        suffix not in FORMATS or suffix == ".raw" or RAW_IQ_TYPES.get(suffix) == args.raw
    )


def single_job(inputs: Sequence[str], args: Arguments) -> Job | None:
    """The job for one file or a pipe, or None if there are more."""
    source = None if inputs[0] == PIPE else Path(inputs[0])
    if len(inputs) > 1 or (source and source.is_dir()):
        if args.plot or args.removed or args.output == PIPE:
            raise InputError("--plot, --removed and -o - take one file, and INPUT matches several")
        return None
    if source and not source.exists():
        raise InputError(f"{source}: no such file or folder")
    job = Job(
        source,
        _destination(source, _single_target(source, args), args),
        args.plot and _direct(args.plot),
        _destination(source, _direct(args.removed), args) if args.removed else None,
    )
    if args.annotate and not (job.destination.path and _is_sigmf(job.destination.path)):
        raise InputError(f"{job.destination} cannot hold annotations; write .sigmf-meta or .sigmf")
    for destination in filter(None, (job.destination, job.removed)):
        check_writable(destination)
    if len(set(map(os.path.realpath, job.outputs))) < len(job.outputs):
        raise InputError("the output, --removed and --plot must be different files")
    originals = _identities(files_read_for(source)) if source else _redirected(sys.stdin.fileno())
    if job.destination.path is None and _redirected(sys.stdout.fileno()) & originals:
        raise InputError("standard output is the input, and an input is never overwritten")
    if cause := _obstacle(job, originals):
        raise InputError(f"{source or 'standard input'}: {cause}")
    for path in job.outputs:
        if os.path.lexists(path) and not args.overwrite:
            raise InputError(f"{path}: already exists; {_OVERWRITE}")
    return job


def _single_target(source: Path | None, args: Arguments) -> Path | None:
    if args.output == PIPE:
        return None
    if args.output is None:
        assert source is not None
        return _beside(source, args)
    target = _direct(Path(args.output))
    if target.is_dir() or args.output.endswith(("/", os.sep)):
        if source is None:
            raise InputError(f"{target}: is a folder, and standard input has no name to take")
        return _in_format(target / source.name, args)
    if args.format and suffix_of(target) != args.format:
        raise InputError(f"{target}: its suffix is not that of --format {args.format[1:]}")
    return target


def many_jobs(inputs: Sequence[str], args: Arguments, sound_only: bool, settings: str) -> Jobs:
    """A job for each file named, and for each recording under each folder named."""
    if args.format:
        check_writable(Destination.of(Path(f"*{args.format}")))
    jobs = Jobs()
    candidates = list(_candidates(inputs, args, sound_only, settings, jobs))
    if not candidates and not jobs.refused:
        raise InputError(f"{inputs[0]}: holds no recordings")
    originals = _identities(path for job in candidates if job.source for path in files_read_for(job.source))
    originals |= _identities(jobs.passed_over)
    owners: dict[str, Path] = {}
    # Files that keep their name go first, so that it is the renamed one that loses a clash.
    for job in sorted(candidates, key=lambda job: job.outputs[0].name != Path(job.source or "").name):
        assert job.source is not None
        owner = owners.setdefault(os.path.realpath(min(job.outputs)), job.source)
        if owner != job.source:
            if owner not in files_of(job.source):  # Otherwise it is the other half of the same recording.
                jobs.refused[job.source] = f"its output {job.destination} is also that of {owner}"
        elif cause := _obstacle(job, originals):
            jobs.refused[job.source] = cause
        else:
            try:
                _enter(job, job.source, args.overwrite, jobs)
            except OSError as error:
                jobs.refused[job.source] = str(error.strerror)
    return jobs


def _candidates(
    inputs: Sequence[str], args: Arguments, sound_only: bool, settings: str, jobs: Jobs
) -> Iterator[Job]:
    paths = list(map(Path, inputs))
    output = _direct(Path(args.output)) if args.output else None
    if output and len(paths) > 1 and not output.exists() and suffix_of(output) in FORMATS:
        raise InputError(f"{output}: several inputs need a folder as their output")
    ledger_of = functools.cache(functools.partial(_ledger, settings=settings))
    # A pattern that is used again matches what it made the first time.
    made = set() if output else {os.path.realpath(_beside(path, args)) for path in paths}
    for path in paths:
        if os.path.realpath(path) in made:
            continue
        if not path.is_dir():
            target = _in_format(output / path.name, args) if output else _beside(path, args)
            yield Job(path, _destination(path, target, args), ledger=ledger_of(target.parent))
            continue
        folder = output or _beside(path, args)
        ledger = ledger_of(folder)
        if output and len(paths) > 1:
            folder /= path.resolve().name
        if folder.exists() and folder.samefile(path):
            raise InputError(f"{folder}: is the input folder, and an input is never overwritten")
        for source in _recordings(path, folder, ledger, args, sound_only, jobs):
            target = _in_format(folder / source.relative_to(path), args)
            yield Job(source, _destination(source, target, args), ledger=ledger)


def _ledger(folder: Path, settings: str) -> Ledger:
    if folder.exists() and not folder.is_dir():
        raise InputError(
            f"{folder}: is a file, and the output for a folder or several files must be a folder"
        )
    return Ledger(folder, settings)


def _recordings(
    folder: Path, output: Path, ledger: Ledger, args: Arguments, sound_only: bool, jobs: Jobs
) -> Iterator[Path]:
    real_folder, real_output = folder.resolve(), output.resolve()
    inside = (
        folder / real_output.relative_to(real_folder) if real_output.is_relative_to(real_folder) else None
    )
    for path in find_files(folder, jobs.refused):
        row = FORMATS.get(suffix_of(path))
        if inside and path.is_relative_to(inside):
            # What no earlier run wrote there is somebody's original.
            if not ledger.has_made(output / path.relative_to(inside)):
                jobs.passed_over.append(path)
        elif (row and (row.audio or not sound_only)) or (
            args.raw and suffix_of(path) in (".raw", ".pcm", f".{args.raw}")
        ):
            yield path
        else:
            jobs.passed_over.append(path)


def _enter(job: Job, source: Path, overwrite: bool, jobs: Jobs) -> None:
    """Files `job` by what is already in its output's place."""
    existing = [path for path in job.outputs if path.exists() and path.stat().st_size]
    assert job.ledger is not None
    if overwrite or not existing:
        jobs.todo.append(job)
        return
    verdict = job.ledger.judge(source, job.outputs[0]) if existing == job.outputs else Verdict.NOT_OURS
    if verdict in _REFUSALS:
        jobs.refused[source] = f"{existing[0]} {_REFUSALS[verdict]}"
    elif verdict is Verdict.DONE:
        jobs.done.append(job)
    else:
        jobs.todo.append(dataclasses.replace(job, keep_earlier=verdict is Verdict.REPLACED))


def _destination(source: Path | None, target: Path | None, args: Arguments) -> Destination:
    suffix = suffix_of(target) if target else args.format or ".wav"
    raw = args.raw if is_raw(target, args) and (target or not args.format) else None
    private_as = files_read_for(source)[-1] if source else None
    return Destination(target, suffix, raw, args.bitrate, private_as, args.tracks is not None)


def _beside(source: Path, args: Arguments) -> Path:
    if source.is_dir():
        named = Path(os.path.abspath(source))  # noqa: PTH100  (Resolving would follow a link elsewhere.)
        return (source if source.name not in ("", "..") else named).parent / f"{named.name}.clean"
    return _in_format(with_stem_ending(source, ".clean"), args)


def _in_format(target: Path, args: Arguments) -> Path:
    """`target` with the suffix asked for, or with .wav added if its own format can only be read."""
    if args.annotate and not args.format and not _is_sigmf(target):
        return target.with_name(f"{stem_of(target)}.sigmf-meta")
    if args.format:
        return target if suffix_of(target) == args.format else target.with_name(stem_of(target) + args.format)
    return (
        target if format_of(target).writer or is_raw(target, args) else target.with_name(f"{target.name}.wav")
    )


def _is_sigmf(path: Path) -> bool:
    return suffix_of(path).startswith(".sigmf")


def _direct(path: Path) -> Path:
    """`path` without "..": "new/../a.wav" would seem not to exist until the folder "new" was made."""
    return Path(os.path.realpath(path)) if ".." in path.parts else path


def _identities(paths: Iterable[Path]) -> set[Identity]:
    """Tells files apart whatever they are called: through links, or in another case."""
    return {(status.st_dev, status.st_ino) for path in paths if path.exists() and (status := path.stat())}


def _redirected(descriptor: int) -> set[Identity]:
    status = os.fstat(descriptor)
    return {(status.st_dev, status.st_ino)} if stat.S_ISREG(status.st_mode) else set()


def _obstacle(job: Job, originals: set[Identity]) -> str | None:
    for path in job.outputs:
        if _identities([path]) & originals:
            return f"{path} is an input, and an input is never overwritten"
        if path.exists() and not path.is_file():
            return f"{path} exists and is not a regular file"
    return None
