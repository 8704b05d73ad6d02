"""The page in headless Chromium, built and served by its own command."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import enhancer
from signal_core.metrics import snr

EXAMPLES = Path(__file__).parents[1] / "examples"
RATE = 48_000
pytestmark = [
    pytest.mark.skipif(
        not (shutil.which("chromium") and shutil.which("npm")), reason="needs Chromium and npm"
    )
]


@pytest.fixture
def page(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    words = [sys.executable, EXAMPLES / "browser/serve.py", "--port=0"]
    fakes = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    fakes.append(f"--use-file-for-fake-audio-capture={EXAMPLES / 'noisy.wav'}")
    with (
        subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server,
        playwright.sync_playwright() as driver,
    ):
        try:
            address = server.stdout.readline().split()[-1]
            page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=fakes).new_page()
            page.set_default_timeout(90_000)
            requests, errors = [], []
            page.on("request", lambda request: requests.append((request.method, request.url)))
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(address)
            page.get_by_text("Ready").wait_for()
            yield page
        finally:
            server.terminate()
    assert not errors
    assert all(method == "GET" and url.removeprefix("blob:").startswith(address) for method, url in requests)


def saved(page):
    with page.expect_download() as download:
        page.click("#save")
    return download.value.suggested_filename, *soundfile.read(download.value.path(), dtype="float32")


def quiet_db(audio):
    """How far the quietest fifth of the frames lies under the loudest."""
    low, high = np.percentile(audio[: len(audio) // 960 * 960].reshape(-1, 960).var(axis=1), [20, 95])
    return 10 * np.log10(high / (low + 1e-12))


def test_the_page_cleans_a_file_and_the_microphone(page, tmp_path):
    (tmp_path / "notes.wav").write_text("not sound")
    page.set_input_files("#file", tmp_path / "notes.wav")
    page.get_by_text("Cannot clean notes.wav").wait_for()

    mono = soxr.resample(*soundfile.read(EXAMPLES / "noisy.wav", dtype="float32"), RATE)
    noisy = np.stack([mono, mono[::-1] / 2], axis=1)
    soundfile.write(tmp_path / "<b>talk.wav", noisy, RATE, "FLOAT")
    page.set_input_files("#file", tmp_path / "<b>talk.wav")
    page.get_by_text("<b>talk.wav is clean").wait_for()
    page.click(".switch >> text=Before")
    assert page.get_attribute("#before", "class") == "heard" and page.inner_text("#play") == "Stop"
    name, audio, rate = saved(page)
    assert name.endswith("talk.clean.wav") and rate == RATE
    assert snr(enhancer.load("speech_live")(noisy, RATE).ravel(), audio.ravel()) > 50

    page.click("#microphone")
    page.get_by_text("Listening").wait_for()
    page.check("#monitor")
    page.wait_for_timeout(5000)
    page.click("#microphone")
    page.get_by_text("Your recording is clean").wait_for()
    _, audio, _ = saved(page)
    assert len(audio) > 2 * RATE and audio.std() > 0.3 * mono.std()
    assert quiet_db(audio) > quiet_db(mono) + 10
