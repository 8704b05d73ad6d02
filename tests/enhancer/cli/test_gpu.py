import pytest

from enhancer.cli import gpu


@pytest.fixture
def said(monkeypatch, tmp_path, capsys):
    """What a launch says on a machine whose NVIDIA driver is there, and which JAX takes for `backend`."""
    monkeypatch.setattr(gpu, "_DRIVER", tmp_path)
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setenv("ENHANCER_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("JAX_PLATFORMS", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)

    def launch(backend="cpu"):
        monkeypatch.setattr("jax.default_backend", lambda: backend)
        gpu.mention_an_idle_gpu()
        return capsys.readouterr().err

    return launch


def test_an_idle_gpu_is_mentioned_once(said):
    assert not said("gpu")
    assert "cuda12" in said()
    assert not said()


def test_nothing_is_said_to_one_who_chose_the_cpu(said, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    assert not said()
