"""What the `enhancer` command does once its arguments are parsed."""

import contextlib
from pathlib import Path

from enhancer.cache import TraceCache, cache_folder, compilation_cache
from enhancer.chunker import Chunker
from enhancer.console import Console
from enhancer.files import FileEnhancer
from enhancer.jobs import FolderJobs, file_job, folder_jobs
from enhancer.locate import open_model
from enhancer.programs import Programs
from signal_core.audio_io import AUDIO_SUFFIXES
from signal_core.formats.table import FORMATS


def run(
    source: str, output: str, model: str, limit_db: float | None, plot: Path | None, overwrite: bool
) -> int:
    """Enhances a file or a folder, and returns the exit status."""
    is_folder = Path(source).is_dir()
    jobs = FolderJobs([] if is_folder else [file_job(Path(source), output, plot, overwrite)])
    saved = open_model(model)
    with compilation_cache(cache_folder()):
        programs = Programs(saved, TraceCache(cache_folder(), saved))
        if is_folder:
            suffixes = FORMATS if programs.spec.domain == "radio" else AUDIO_SUFFIXES
            jobs = folder_jobs(Path(source), Path(output), suffixes, overwrite)
        with contextlib.closing(Console([*(job.source for job in jobs.todo), *jobs.refused])) as console:
            for path, cause in jobs.refused.items():
                console.failed(path, cause)
            FileEnhancer(Chunker(programs.spec, programs, one_shape=True), limit_db, console).run(jobs.todo)
    if is_folder:
        console.say(f"{console.successes} enhanced, {len(jobs.done)} already done, {console.failures} failed")
    return 1 if console.failures else 0
