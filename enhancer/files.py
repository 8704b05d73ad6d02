"""Enhancing files: long ones as streams, short ones in batches, and a bad one never stops the rest."""

import collections
import contextlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from enhancer import limits
from enhancer.chunker import Chunker, worker_count
from enhancer.console import Console
from enhancer.jobs import Job
from enhancer.schedule import Batch, schedule
from signal_core.audio_io import open_recording, write_recording
from signal_core.errors import InputError
from signal_core.formats.table import format_of
from signal_core.radio_io import open_radio, write_radio
from signal_core.recording import Block, Notify, Recording, RecordingInfo


class FileEnhancer:
    """Runs jobs through `chunker`, and tells `console` how each went."""

    def __init__(self, chunker: Chunker, limit_db: float | None, console: Console) -> None:
        self._chunker = chunker
        self._limit_db = limit_db
        self._console = console
        self._stop = threading.Event()
        self._write = write_radio if chunker.spec.domain == "radio" else write_recording

    def run(self, jobs: Sequence[Job]) -> None:
        if len(jobs) == 1:
            self._stream(jobs[0])
            return
        infos = {}
        for job in jobs:
            with self._reporting(job), self._open(job, lambda _: None) as recording:
                self._chunker.plan(recording.info.sample_rate, recording.info.channels)
                infos[job] = recording.info
        work = schedule(infos, self._chunker)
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
        with self._reporting(job), self._open(job, self._notifier(job)) as recording:
            info = recording.info
            blocks = limits.usable_blocks(recording.blocks, self._chunker.spec, self._notifier(job))
            comparison = None
            if job.plot:
                from enhancer.plot import Comparison

                comparison = Comparison(self._chunker.spec, info.sample_rate)
                blocks = comparison.before.watch(blocks)
            blocks = self._chunker.stream(blocks, info.sample_rate, info.channels, self._limit_db)
            if comparison:
                blocks = comparison.after.watch(blocks)
            self._write(job.target, info, self._tracked(job, info, blocks), self._notifier(job))
            if comparison and job.plot:
                comparison.save(job.plot, job.source.name)
            self._console.finished(job.source)

    def _batch(self, batch: Batch) -> None:
        by_dtype = collections.defaultdict(list)
        for job in batch.jobs:
            with self._reporting(job):
                if loaded := self._read_clip(job, batch.length):
                    by_dtype[loaded[1].dtype].append((job, *loaded))
                else:
                    self._stream(job)
        for members in by_dtype.values():
            clips = [clip for _, _, clip in members]
            try:
                results = self._chunker.batch(clips, batch.sample_rate, batch.size, self._limit_db)
            except InputError:
                for job, _, _ in members:  # Alone, each file gets its own verdict.
                    self._stream(job)
                continue
            for (job, info, _), result in zip(members, results, strict=True):
                with self._reporting(job):
                    self._write(job.target, info, [result], self._notifier(job))
                    self._console.finished(job.source)

    def _read_clip(self, job: Job, most: int) -> tuple[RecordingInfo, Block] | None:
        """The whole of a short file, or None if it is longer than its header let on."""
        with self._open(job, self._notifier(job)) as recording:
            blocks = []
            for block in limits.usable_blocks(recording.blocks, self._chunker.spec, self._notifier(job)):
                blocks.append(block)
                if sum(map(len, blocks)) > most:
                    return None
            return recording.info, np.concatenate(blocks)

    def _open(self, job: Job, notify: Notify) -> contextlib.AbstractContextManager[Recording]:
        spec = self._chunker.spec
        if spec.domain == "speech" and not format_of(job.source).audio:
            raise InputError("is a radio recording, which a speech model cannot take; use --model em")
        return (open_radio if spec.complex_input else open_recording)(job.source, notify)

    def _tracked(self, job: Job, info: RecordingInfo, blocks: Iterable[Block]) -> Iterator[Block]:
        position = 0
        for block in blocks:
            if self._stop.is_set():
                raise KeyboardInterrupt  # The signal itself reaches only the main thread.
            position += len(block)
            if info.samples:
                self._console.progress(job.source, min(position / info.samples, 1))
            yield block

    def _notifier(self, job: Job) -> Notify:
        return lambda notice: self._console.warn(job.source, notice)

    @contextlib.contextmanager
    def _reporting(self, job: Job) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._console.failed(job.source, str(error))
        except OSError as error:
            writing = "" if error.filename == str(job.source) else f"cannot write {job.target}: "
            self._console.failed(job.source, f"{writing}{error.strerror or error}")
