"""SigMF: a .sigmf-meta and .sigmf-data pair, or an archive of any number of them."""

import contextlib
import hashlib
import json
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, Any, BinaryIO

import numpy as np

from signal_core.atomic import atomic_path
from signal_core.audio_io import archive
from signal_core.audio_io.annotations import annotated
from signal_core.audio_io.destination import Destination
from signal_core.audio_io.pcm import from_pcm, real_parts, to_pcm
from signal_core.audio_io.recording import BLOCK_SAMPLES, Block, Notify, Recording, RecordingInfo, SigmfSource
from signal_core.audio_io.table import format_of, stem_of
from signal_core.errors import InputError

META, DATA, COLLECTION = ".sigmf-meta", ".sigmf-data", ".sigmf-collection"
_VERSION = "1.2.6"
_DATATYPE = re.compile(r"([cr])([fiu])(8|16|32|64)(?:_([lb])e)?")
# What a description that is not shaped as the specification says can raise.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


def dataset_of(path: Path) -> Path:
    """The file that holds the samples of a pair, which its description may name."""
    try:
        return path.with_name(json.loads(path.with_suffix(META).read_bytes())["global"]["core:dataset"])
    except (OSError, *_MALFORMED):
        return path.with_suffix(DATA)


def _components(datatype: str) -> tuple[np.dtype, bool]:
    """The type of each number, and whether they come in I and Q pairs."""
    if not (match := _DATATYPE.fullmatch(datatype)):
        raise InputError(f"not a valid SigMF recording (there is no datatype {datatype!r})")
    return np.dtype(f"{'>' if match[4] == 'b' else '<'}{match[2]}{int(match[3]) // 8}"), match[1] == "c"


def _recording(
    source: SigmfSource,
    size: int,
    open_samples: Callable[[], contextlib.AbstractContextManager[IO[bytes]]],
    notify: Notify,
) -> Recording:
    metadata: Any = source.metadata
    fields, captures = metadata["global"], metadata.get("captures", [])
    if any(capture.get("core:header_bytes") for capture in captures[1:]):
        raise InputError("has headers between its captures, which cannot be read")
    dtype, iq = _components(fields["core:datatype"])
    channels, rate = int(fields.get("core:num_channels", 1)), fields.get("core:sample_rate")
    if rate is not None and not 0 < float(rate) < np.inf:
        raise InputError(f"not a valid SigMF recording (its sample rate is {rate})")
    start = int(captures[0].get("core:header_bytes", 0)) if captures else 0
    width, checksum = dtype.itemsize * (1 + iq) * max(channels, 1), fields.get("core:sha512", "").lower()
    samples, spare = divmod(size - start - int(fields.get("core:trailing_bytes", 0)), width)
    if samples < 1 or start < 0:
        raise InputError("holds no samples")
    if spare:
        notify(f"cut short: {source.name} ends part of the way through a sample")

    def blocks() -> Iterator[Block]:
        with open_samples() as file:
            digest = hashlib.sha512(file.read(start))
            for first in range(0, samples, BLOCK_SAMPLES):
                data = file.read(min(BLOCK_SAMPLES, samples - first) * width)
                if checksum:
                    digest.update(data)
                parts = np.frombuffer(data, dtype)
                parts = (
                    parts.astype(np.result_type(dtype, np.float32)) if dtype.kind == "f" else from_pcm(parts)
                )
                yield (parts.view(np.result_type(parts, np.complex64)) if iq else parts).reshape(-1, channels)
            digest.update(file.read())
        if checksum not in ("", digest.hexdigest()):
            raise InputError(f"the hash does not match: the samples of {source.name} are damaged")

    return Recording(
        RecordingInfo(None if rate is None else float(rate), channels, samples, sigmf=source), blocks()
    )


def read_all(path: Path, notify: Notify) -> list[Recording]:
    """Each recording. None holds a file open until its blocks are walked."""
    try:
        if format_of(path).companions:
            if not (meta := path.with_suffix(META)).is_file():
                raise InputError(f"its description {meta.name} is missing")
            source, data = SigmfSource(path.stem, json.loads(meta.read_bytes())), dataset_of(path)
            if not data.is_file() or not data.stat().st_size:
                raise InputError(f"its samples, {data.name}, are missing or empty")
            return [_recording(source, data.stat().st_size, lambda: data.open("rb"), notify)]
        sizes = archive.sizes(path)
        names = [name.removesuffix(META) for name in sizes if name.endswith(META) and "/._" not in f"/{name}"]
        if not names or any(name + DATA not in sizes for name in names):
            raise InputError("not a valid SigMF archive (it must hold descriptions, each with its samples)")
        return [_in_archive(path, name, sizes[name + DATA], notify) for name in names]
    except InputError:
        raise
    except _MALFORMED as error:
        raise InputError(f"not a valid SigMF recording ({type(error).__name__}: {error})") from error


def _in_archive(path: Path, name: str, size: int, notify: Notify) -> Recording:
    with archive.open_member(path, name + META) as file:
        source = SigmfSource(name, json.loads(file.read()), path)
    return _recording(source, size, lambda: archive.open_member(path, name + DATA), notify)


def read(path: Path, notify: Notify) -> contextlib.AbstractContextManager[Recording]:
    if len(recordings := read_all(path, notify)) > 1:
        raise InputError(f"holds {len(recordings)} recordings, not one")
    return contextlib.nullcontext(recordings[0])


def write(destination: Destination, tracks: Sequence[Recording], notify: Notify) -> None:
    """Keeps each source's metadata, but for its checksum, the layout of its bytes and an 8-bit datatype."""
    path, private_as = destination.path, destination.private_as
    assert path is not None
    if format_of(path).companions:
        with (
            atomic_path(path.with_suffix(META), private_as) as meta,
            atomic_path(path.with_suffix(DATA), private_as) as data,
            data.open("wb") as file,
        ):
            meta.write_bytes(_write_samples(file, tracks[0]))
        return
    source = tracks[0].info.sigmf
    beside = source.archive if source else None
    others = [name for name in archive.sizes(beside) if not name.endswith((META, DATA))] if beside else []
    hashes = {}
    with atomic_path(path, private_as) as partial, archive.writer(partial, destination.suffix) as add:
        for track in tracks:
            # A lone recording is named after its archive.
            name = (
                track.info.sigmf.name
                if track.info.sigmf and (tracks[1:] or others)
                else "/".join(2 * [stem_of(path)])
            )
            with tempfile.TemporaryFile(dir=partial.parent) as samples:
                add(name + META, description := _write_samples(samples, track))
                add(name + DATA, samples)
            hashes[PurePosixPath(name).name] = hashlib.sha512(description).hexdigest()
        for name in others:
            assert beside is not None
            with archive.open_member(beside, name) as member:
                add(name, _with_hashes(member.read(), hashes) if name.endswith(COLLECTION) else member)


def _with_hashes(collection: bytes, hashes: dict[str, str]) -> bytes:
    """A collection lists the checksum of each description, and those have changed."""
    try:
        content = json.loads(collection)
        for stream in content["collection"].get("core:streams", []):
            name, digest = ("name", "hash") if isinstance(stream, dict) else (0, 1)
            stream[digest] = hashes.get(PurePosixPath(stream[name]).name, stream[digest])
    except _MALFORMED as error:
        raise InputError(f"its collection is not valid SigMF ({error})") from error
    return json.dumps(content, indent=4).encode()


def _write_samples(file: BinaryIO, track: Recording) -> bytes:
    """Returns the description."""
    info = track.info
    fresh = {"core:num_channels": info.channels} | (
        {"core:sample_rate": info.sample_rate} if info.sample_rate else {}
    )
    given: Any = (
        info.sigmf.metadata if info.sigmf else {"global": fresh, "captures": [{"core:sample_start": 0}]}
    )
    stale = ("core:dataset", "core:trailing_bytes", "core:header_bytes")
    fields, *captures = (
        {name: value for name, value in each.items() if name not in stale}
        for each in (given["global"], *given.get("captures", []))
    )
    # Once its noise is gone, a weak signal is smaller than an 8-bit step.
    if re.fullmatch(r".[iu]8(_.e)?", fields.get("core:datatype", "")):
        fields["core:datatype"] = f"{fields['core:datatype'][0]}i16_le"
    digest = hashlib.sha512()
    for block in track.blocks:
        dtype, _ = _components(
            fields.setdefault("core:datatype", "cf32_le" if np.iscomplexobj(block) else "rf32_le")
        )
        parts = real_parts(block)
        data = (parts if dtype.kind == "f" else to_pcm(parts, dtype)).astype(dtype).tobytes()
        digest.update(data)
        file.write(data)
    fields = {"core:version": _VERSION, **fields, "core:sha512": digest.hexdigest()}
    described = {**given, "global": fields, "captures": captures, "annotations": given.get("annotations", [])}
    if info.findings is not None:
        try:
            described = annotated(described, info.findings)
        except _MALFORMED as error:
            raise InputError(f"cannot add to its annotations, as it is not valid SigMF ({error})") from error
    return json.dumps(described, indent=4).encode() + b"\n"
