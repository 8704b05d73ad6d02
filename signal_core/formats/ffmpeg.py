"""M4A, AAC, WebM and the sound of a video, through PyAV."""

from signal_core.formats.ffmpeg_reader import read
from signal_core.formats.ffmpeg_writer import write

__all__ = ["read", "write"]
