"""Enhancing files: long ones as streams, short ones in batches, and a bad one never stops the rest."""

import collections
import contextlib
import dataclasses
import itertools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from enhancer.cli.arguments import Arguments
from enhancer.cli.batching import Batch, schedule
from enhancer.cli.console import Console
from enhancer.cli.jobs import Job, is_raw
from enhancer.cli.ledger import Stamp
from enhancer.engine.chunked import worker_count
from enhancer.model import Model
from signal_core.atomic import remove_abandoned
from signal_core.audio_io.buffers import Backlog, Spool
from signal_core.audio_io.files import check_readable, open_tracks
from signal_core.audio_io.pipe import open_pipe
from signal_core.audio_io.raw import RawForm, read_raw
from signal_core.audio_io.recording import Block, Notify, Recording, RecordingInfo
from signal_core.audio_io.table import files_of, format_of, with_stem_ending
from signal_core.errors import InputError
from signal_core.survey.finding import Finding


class FileEnhancer:
    """Runs jobs through `model`, and tells `console` how each went."""

    def __init__(self, model: Model, args: Arguments, console: Console) -> None:
        self._model, self._args, self._console = model, args, console
        self._stop = threading.Event()

    def run(self, jobs: Sequence[Job]) -> None:
        for folder in {path.parent for job in jobs for path in job.outputs}:
            remove_abandoned(folder)
        if len(jobs) == 1 or self._args.tracks or self._args.annotate:
            for job in jobs:
                self._stream(job)
            return
        infos = {}
        for job in jobs:
            with self._reporting(job), contextlib.ExitStack() as stack:
                infos[job] = self._open(job, stack, lambda _: None)[0].info
        work = schedule(infos, self._model)
        # One thread more than there are cores: while some read or write, the others keep the cores fed.
        pool = ThreadPoolExecutor(worker_count() + 1, "files")
        try:
            tasks = [pool.submit(self._batch, batch) for batch in work.batches]
            tasks += [pool.submit(self._stream, job) for job in work.small]
            for task in tasks:
                task.result()
        except BaseException:
            self._stop.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
        for job in work.large:
            self._stream(job)

    def _stream(self, job: Job) -> None:
        with self._reporting(job), contextlib.ExitStack() as stack:
            stamp, notify = _stamp(job), self._notifier(job)
            first, *others = self._open(job, stack, notify)
            info, before = first.info, first.blocks
            if job.plot:
                from enhancer.cli.plot import Comparison

                comparison = Comparison(self._model.policy.audible, info.sample_rate)
                before = comparison.before.watch(before)
            if job.removed:
                removed = Spool(next(filter(Path.is_dir, job.outputs[0].absolute().parents)))
                stack.callback(removed.close)
                difference = _Difference(lambda _, block: removed.append(block))
                before = difference.watch_input(before)
            marked = bool(job.plot) and not self._model.policy.audible
            cleaned, findings = self._cleaned(Recording(info, before), notify, _is_piped(job), marked)
            after = self._tracked(job, info, cleaned.blocks)
            if job.plot:
                after = comparison.after.watch(after)
            if job.removed:
                after = difference.watch_output(after)
            self._write(
                job, stamp, [Recording(cleaned.info, after), *(self._cleaned(t, notify)[0] for t in others)]
            )
            if job.removed:
                plain = dataclasses.replace(info, origin=None, wav=None)
                self._model.policy.write(job.removed, [Recording(plain, iter(removed))], notify)
            if job.plot:
                comparison.save(
                    job.plot, job.source.name if job.source else "", findings, job.destination.private_as
                )
            self._console.finished(job.source)

    def _cleaned(
        self, track: Recording, notify: Notify, live: bool = False, survey: bool = False
    ) -> tuple[Recording, Sequence[Finding]]:
        """Also lists what is in it, if that is wanted. The list is whole once the blocks are walked."""
        info = track.info
        stream = self._model.stream(
            info.sample_rate, info.channels, self._args.limit_db, notify=notify, live=live
        )
        if not (survey or self._args.annotate):
            return Recording(info, stream.clean(_not_empty(track.blocks))), ()
        from signal_core.survey.surveyor import Surveyor

        surveyor = Surveyor()
        difference = _Difference(surveyor.push)
        blocks = difference.watch_output(
            stream.clean(difference.watch_input(_not_empty(track.blocks))), surveyor.end
        )
        if self._args.annotate:
            info = dataclasses.replace(info, findings=surveyor.findings)
        return Recording(info, blocks), surveyor.findings

    def _batch(self, batch: Batch) -> None:
        by_dtype = collections.defaultdict(list)
        for job in batch.jobs:
            with self._reporting(job):
                stamp = _stamp(job)
                if loaded := self._read_clip(job, batch.length):
                    by_dtype[loaded[1].dtype].append((job, stamp, *loaded))
                else:
                    self._stream(job)
        for members in by_dtype.values():
            clips = [(clip, self._notifier(job)) for job, _, _, clip in members]
            try:
                results = self._model.together(clips, batch.sample_rate, batch.size, self._args.limit_db)
            except InputError:
                for job, *_ in members:  # Alone, each file gets its own verdict.
                    self._stream(job)
                continue
            for (job, stamp, info, _), result in zip(members, results, strict=True):
                with self._reporting(job):
                    self._write(job, stamp, [Recording(info, iter([result]))])
                    self._console.finished(job.source)

    def _read_clip(self, job: Job, most: int) -> tuple[RecordingInfo, Block] | None:
        """The whole of a short file, or None if it holds more than its header let on."""
        with contextlib.ExitStack() as stack:
            recording, *others = self._open(job, stack, self._notifier(job))
            if others:
                return None
            blocks = []
            for block in _not_empty(recording.blocks):
                blocks.append(block)
                if sum(map(len, blocks)) > most:
                    return None
            return recording.info, np.concatenate(blocks)

    def _open(self, job: Job, stack: contextlib.ExitStack, notify: Notify) -> list[Recording]:
        """The tracks to clean. One that is past the model's limits is refused here."""
        args, source = self._args, job.source
        form = RawForm(args.raw, args.rate, args.channels) if args.raw and is_raw(source, args) else None
        if form and not form.sample_rate and self._model.policy.audible:
            raise InputError("headerless sound needs --rate")
        if form:
            self._model.plan(form.sample_rate, form.channels)
        if _is_piped(job):
            # Never closed here, as the reading thread may be waiting on it.
            tracks = [open_pipe(open(source or sys.stdin.fileno(), "rb", closefd=bool(source)), form, notify)]  # noqa: SIM115
        elif form and source:
            check_readable(source)
            tracks = [read_raw(stack.enter_context(source.open("rb")), form)]
        else:
            assert source is not None
            tracks = [stack.enter_context(track) for track in open_tracks(source, args.tracks, notify)]
        if not form:
            tracks = [
                self._model.policy.interpret(t, source is None or format_of(source).audio) for t in tracks
            ]
        for track in tracks:
            self._model.plan(track.info.sample_rate, track.info.channels)
        return tracks

    def _write(self, job: Job, stamp: Stamp | None, tracks: Sequence[Recording]) -> None:
        notify, target = self._notifier(job), job.destination.path
        if job.keep_earlier and target:
            kept = _set_aside(target)
            notify(f"{target} was made from an earlier file of this name, and is kept as {kept.name}")
        self._model.policy.write(job.destination, tracks, notify)
        if job.ledger and job.source and stamp and target:
            job.ledger.record(job.source, stamp, target)

    def _tracked(self, job: Job, info: RecordingInfo, blocks: Iterable[Block]) -> Iterator[Block]:
        position = 0
        for block in blocks:
            if self._stop.is_set():
                raise KeyboardInterrupt  # The signal itself reaches only the main thread.
            position += len(block)
            if info.samples:
                self._console.progress(job.source, min(position / info.samples, 1))
            if len(block):
                yield block

    def _notifier(self, job: Job) -> Notify:
        return lambda notice: self._console.warn(job.source, notice)

    @contextlib.contextmanager
    def _reporting(self, job: Job) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._console.failed(job.source, str(error))
        except BrokenPipeError:
            raise
        except OSError as error:
            writing = "" if error.filename == str(job.source) else f"cannot write {job.destination}: "
            self._console.failed(job.source, f"{writing}{error.strerror or error}")


class _Difference:
    """Gives `take` each block of the output as it passes, with the input minus that block."""

    def __init__(self, take: Callable[[Block, Block], None]) -> None:
        self._take, self._input = take, Backlog()

    def watch_input(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            self._input.append(np.nan_to_num(block, posinf=0, neginf=0))
            yield block

    def watch_output(
        self, blocks: Iterable[Block], end: Callable[[], None] = lambda: None
    ) -> Iterator[Block]:
        for block in filter(len, blocks):
            self._take(block, self._input.take(len(block)) - block)
            yield block
        end()


def _is_piped(job: Job) -> bool:
    # A named pipe that is come upon in a folder would be waited on for ever.
    return job.source is None or (job.source.is_fifo() and job.ledger is None)


def _not_empty(blocks: Iterator[Block]) -> Iterator[Block]:
    if (first := next(blocks, None)) is None:
        raise InputError("holds no samples")
    yield first
    yield from blocks


def _stamp(job: Job) -> Stamp | None:
    if not (job.ledger and job.source):
        return None
    check_readable(job.source)
    return job.ledger.stamp(job.source)


def _set_aside(target: Path) -> Path:
    names = (with_stem_ending(target, f".earlier-{number}") for number in itertools.count(1))
    kept = next(name for name in names if not any(path.exists() for path in files_of(name)))
    for old, new in zip(files_of(target), files_of(kept), strict=True):
        old.rename(new)
    return kept
