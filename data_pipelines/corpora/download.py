"""Public corpora, fetched and laid out as `paired` and `unpaired` expect them."""

import hashlib
import http.client
import re
import tarfile
import urllib.error
import urllib.request
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from tqdm import tqdm

from signal_core.errors import InputError

_VOICEBANK = "https://datashare.ed.ac.uk/bitstream/handle/10283/2791"
_LIBRISPEECH = "https://www.openslr.org/resources/12"
_DEMAND = "https://zenodo.org/records/1227121/files"
# All but those of VoiceBank's test set.
_DEMAND_SCENES = (
    *("DKITCHEN", "DWASHING", "NFIELD", "NPARK", "NRIVER", "OHALLWAY", "OMEETING"),
    *("PCAFETER", "PRESTO", "PSTATION", "STRAFFIC", "TCAR", "TMETRO"),
)
_BLOCK_BYTES = 1 << 16
_TIMEOUT_SECONDS = 60
_FRUITLESS_TRIES = 3


class Archive(NamedTuple):
    host: str
    name: str
    folder: str = ""  # To unpack into.
    wanted: str = r"\.wav$"  # Which files of a ZIP file.
    md5: str = ""  # As published. A ZIP file checks itself.


class Corpus(NamedTuple):
    archives: tuple[Archive, ...]
    kind: str
    layout: str


CORPORA = {
    "voicebank": Corpus(
        tuple(
            Archive(_VOICEBANK, f"{side}_{part}_wav.zip")
            for part in ("testset", "trainset_28spk")
            for side in ("clean", "noisy")
        ),
        "pairs",
        "voicebank",
    ),
    "librispeech+demand": Corpus(
        (
            *(Archive(_DEMAND, f"{scene}_16k.zip", "DEMAND", r"/ch01\.wav$") for scene in _DEMAND_SCENES),
            Archive(_LIBRISPEECH, "dev-clean.tar.gz", md5="42e2234ba48799c1f50f24a7926300a1"),
            Archive(_LIBRISPEECH, "train-clean-100.tar.gz", md5="2a93770f6d5c6c964bc36631d331a522"),
        ),
        "mixture",
        "librispeech+demand",
    ),
}


def download(corpus: Corpus, root: Path, mirror: str = "") -> None:
    """Goes on from wherever an earlier call stopped. A `mirror` serves every archive from one folder."""
    progress = root / ".download"
    progress.mkdir(parents=True, exist_ok=True)
    with FileLock(progress / "lock"):
        for archive in corpus.archives:
            file, done = progress / archive.name, progress / f"{archive.name}.done"
            if not done.exists():
                _fetch(f"{(mirror or archive.host).rstrip('/')}/{archive.name}", file)
                _unpack(archive, file, root / archive.folder)
                done.touch()
            file.unlink(missing_ok=True)


def _fetch(url: str, file: Path) -> None:
    """A broken connection is opened again for as long as that brings anything."""
    file.touch()
    fruitless = 0
    while True:
        had = file.stat().st_size
        try:
            return _fetch_rest(url, file, had)
        except urllib.error.HTTPError as error:
            if had and error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return None  # It is all here.
            raise InputError(f"{url}: {error}") from error
        except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError) as error:
            fruitless = 0 if file.stat().st_size > had else fruitless + 1
            if fruitless == _FRUITLESS_TRIES:
                raise InputError(f"{url}: {error}; the same command goes on from here") from error
        except ValueError as error:
            raise InputError(f"{url}: {error}") from error


def _fetch_rest(url: str, file: Path, had: int) -> None:
    request = urllib.request.Request(url, headers={"Range": f"bytes={had}-"} if had else {})
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
        start = had if response.status == http.HTTPStatus.PARTIAL_CONTENT else 0
        length = response.headers.get("Content-Length")
        total = length and start + int(length)
        bar = tqdm(desc=file.name, total=total, initial=start, unit="B", unit_scale=True, mininterval=1)
        with bar, file.open("ab" if start else "wb") as output:
            while block := response.read1(_BLOCK_BYTES):
                bar.update(output.write(block))
            if total and output.tell() < total:
                raise ConnectionError("the connection closed early")


def _unpack(archive: Archive, file: Path, folder: Path) -> None:
    try:
        if archive.md5:
            with file.open("rb") as stream:
                if hashlib.file_digest(stream, "md5").hexdigest() != archive.md5:
                    raise tarfile.ReadError("its checksum is not the published one")
        label = f"unpacking {archive.name}"
        if file.suffix == ".zip":
            with zipfile.ZipFile(file) as zipped:
                names = [name for name in zipped.namelist() if re.search(archive.wanted, name)]
                zipped.extractall(folder, tqdm(names, label, unit="file", delay=2))
        else:
            with tarfile.open(file) as tarred:
                tarred.extractall(folder, tqdm(tarred, label, unit="file", delay=2), filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError) as error:
        file.unlink()
        raise InputError(f"{archive.name}: damaged ({error}); the same command fetches it again") from error
