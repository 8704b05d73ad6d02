"""Which output each input goes to, decided before anything is written."""

import dataclasses
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from signal_core.audio_io import check_writable_suffix, find_audio
from signal_core.errors import InputError
from signal_core.formats.table import files_of, format_of


@dataclasses.dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    plot: Path | None = None

    @property
    def outputs(self) -> list[Path]:
        return files_of(self.target) + ([self.plot] if self.plot else [])


@dataclasses.dataclass
class FolderJobs:
    """`done` already have an output, and `refused` maps an input to why it cannot have one."""

    todo: list[Job] = dataclasses.field(default_factory=list)
    done: list[Job] = dataclasses.field(default_factory=list)
    refused: dict[Path, str] = dataclasses.field(default_factory=dict)


def file_job(source: Path, output: str, plot: Path | None, overwrite: bool) -> Job:
    """The job for one file. `output` is a folder if it is one already, or ends in a slash."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    target, plot = _direct(Path(output)), plot and _direct(plot)
    if target.is_dir() or output.endswith(("/", os.sep)):
        target = _writable(target / source.name)
    check_writable_suffix(target)
    job = Job(source, target, plot)
    if cause := _obstacle(job, _identities(files_of(source))):
        raise InputError(f"{source}: {cause}")
    for path in job.outputs:
        if os.path.lexists(path) and not overwrite:
            raise InputError(f"{path}: already exists; pass --overwrite to replace it")
    return job


def folder_jobs(folder: Path, output: Path, suffixes: Collection[str], overwrite: bool) -> FolderJobs:
    """A job for each recording under `folder`, to the same place under `output`."""
    output = _direct(output)
    if output.exists() and not output.is_dir():
        raise InputError(f"{output}: is a file, and the output for a folder must be a folder")
    if output.exists() and output.samefile(folder):
        raise InputError(f"{output}: is the input folder, and an input is never overwritten")
    jobs = FolderJobs()
    sources = find_audio(folder, suffixes, jobs.refused)
    if (real_output := output.resolve()).is_relative_to(folder.resolve()):
        # What an earlier run wrote there is not input to this one.
        inside = folder / real_output.relative_to(folder.resolve())
        sources = [source for source in sources if not source.is_relative_to(inside)]
    if not sources:
        raise InputError(f"{folder}: holds no recordings")

    inputs = _identities(path for source in sources for path in files_of(source))
    owners: dict[str, Path] = {}
    # Files that keep their name go first, so that it is the renamed one that loses a clash.
    for source in sorted(sources, key=lambda source: not format_of(source).writable):
        job = Job(source, _writable(output / source.relative_to(folder)))
        owner = owners.setdefault(os.path.realpath(min(job.outputs)), source)
        if owner != source:
            if owner not in files_of(source):  # Otherwise it is the other half of the same recording.
                jobs.refused[source] = f"its output {job.target} is also that of {owner}"
        elif cause := _obstacle(job, inputs):
            jobs.refused[source] = cause
        elif overwrite or not (existing := [path for path in job.outputs if path.exists()]):
            jobs.todo.append(job)
        elif existing == job.outputs:
            jobs.done.append(job)
        else:
            jobs.refused[source] = f"{existing[0]} already exists; pass --overwrite to replace it"
    return jobs


def _direct(path: Path) -> Path:
    """`path` without "..": "new/../a.wav" would seem not to exist until the folder "new" was made."""
    return Path(os.path.realpath(path)) if ".." in path.parts else path


def _writable(target: Path) -> Path:
    """`target`, with .wav added if its own format can only be read."""
    return target if format_of(target).writable else target.with_name(f"{target.name}.wav")


def _identities(paths: Iterable[Path]) -> set[tuple[int, int]]:
    """Tells files apart whatever they are called: through links, or in another case."""
    return {(status.st_dev, status.st_ino) for path in paths if path.exists() and (status := path.stat())}


def _obstacle(job: Job, inputs: set[tuple[int, int]]) -> str | None:
    for path in job.outputs:
        if _identities([path]) & inputs:
            return f"{path} is an input, and an input is never overwritten"
        if path.exists() and not path.is_file():
            return f"{path} exists and is not a regular file"
    return None
