"""Against a server on loopback that holds small stand-ins for the archives."""

import hashlib
import http.server
import io
import subprocess
import sys
import tarfile
import threading
import zipfile

import numpy as np
import pytest
import soundfile

from data_pipelines.corpora.download import CORPORA, download
from data_pipelines.sources import build_sources
from signal_core.errors import InputError


def sound(name):
    file = io.BytesIO()
    soundfile.write(file, np.random.default_rng(0).uniform(-0.5, 0.5, 4000), 16000, format=name.split(".")[1])
    return file.getvalue()


def stand_in(name):
    file, stem = io.BytesIO(), name.partition(".")[0]
    if name.endswith(".tar.gz"):
        member = tarfile.TarInfo(f"LibriSpeech/{stem}/{len(stem)}/1/{len(stem)}-1-0000.flac")
        member.size = len(content := sound(member.name))
        with tarfile.open(fileobj=file, mode="w:gz") as archive:
            archive.addfile(member, io.BytesIO(content))
    else:
        folder, names = (stem[:-4], ("ch01", "ch02")) if "_16k" in stem else (stem, ("p226_001", "p228_001"))
        with zipfile.ZipFile(file, "w") as archive:
            for each in names:
                archive.writestr(f"{folder}/{each}.wav", sound(".wav"))
    return file.getvalue()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path[1:]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * server.ranges
        server.asked.append((name, start))
        if name not in server.files or start >= len(server.files[name]):
            return self.send_error(416 if start else 404)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(server.files[name]) - start)
        self.end_headers()
        self.wfile.write(server.files[name][start:][: server.limits.pop(0) if server.limits else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {each.name: stand_in(each.name) for corpus in CORPORA.values() for each in corpus[0]}
        server.asked, server.limits, server.ranges = [], [], True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def clips(corpus, root, split):
    data = {"kind": corpus.kind, "layout": corpus.layout, "root": str(root), "augment": False}
    return build_sources(data | {"sample_rates": (16000,), "seconds": 0.1}, split)[0]


def test_the_command_lays_out_voicebank_and_does_it_once(server, tmp_path):
    command = [sys.executable, "-m", "experiments.download", "--corpus=voicebank", f"--mirror={server.url}"]
    for _ in range(2):
        result = subprocess.run([*command, f"--output_dir={tmp_path}"], capture_output=True, text=True)
        assert result.returncode == 0 and "--config.data.layout=voicebank" in result.stdout
    assert len(server.asked) == 4 and not list(tmp_path.rglob("*.zip"))
    (name,) = clips(CORPORA["voicebank"], tmp_path, "train").cache.names
    assert name.endswith("noisy_trainset_28spk_wav/p228_001.wav")


def test_librispeech_is_held_to_its_checksum_and_demand_gives_one_channel(server, tmp_path):
    corpus = CORPORA["librispeech+demand"]
    with pytest.raises(InputError, match=r"dev-clean\.tar\.gz: damaged"):
        download(corpus, tmp_path, server.url)
    archives = [each._replace(md5=hashlib.md5(server.files[each.name]).hexdigest()) for each in corpus[0]]
    download(corpus._replace(archives=archives), tmp_path, server.url)
    train, valid = (clips(corpus, tmp_path, split) for split in ("train", "valid"))
    assert (len(train.noise.names), len(valid.noise.names), len(list(tmp_path.rglob("*.wav")))) == (12, 1, 13)
    assert "train-clean-100" in train.speech.names[0] and "dev-clean" in valid.speech.names[0]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_goes_on_from_where_it_stopped(server, tmp_path, ranges):
    server.limits, server.ranges = [1000, 500, 0, 0, 0], ranges
    with pytest.raises(InputError, match="the same command goes on"):
        download(CORPORA["voicebank"], tmp_path, server.url)
    server.asked.clear()
    download(CORPORA["voicebank"], tmp_path, server.url)
    assert server.asked[0] == ("clean_testset_wav.zip", 1500 * ranges)
    assert (tmp_path / "clean_testset_wav/p228_001.wav").read_bytes() == sound(".wav")


def test_a_whole_file_that_was_not_unpacked_is_not_fetched_again(server, tmp_path):
    name = "clean_testset_wav.zip"
    (tmp_path / ".download").mkdir()
    (tmp_path / ".download" / name).write_bytes(server.files[name])
    download(CORPORA["voicebank"], tmp_path, server.url)
    assert [start for asked, start in server.asked if asked == name] == [len(server.files[name])]


@pytest.mark.parametrize(("content", "message"), [(None, "404"), (b"<html>Sign in</html>", "damaged")])
def test_a_wrong_answer_is_named(server, tmp_path, content, message):
    server.files = {"clean_testset_wav.zip": content} if content else {}
    with pytest.raises(InputError, match=message):
        download(CORPORA["voicebank"], tmp_path, server.url)
