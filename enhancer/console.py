"""What the command says on standard error: a progress bar, and one line for each warning or failure."""

import sys
import threading
from collections.abc import Iterable
from pathlib import Path

from tqdm import tqdm

_BAR = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"


class Console:
    """Safe to use from several threads. The bar, shown on a terminal only, counts the inputs' bytes."""

    def __init__(self, sources: Iterable[Path]) -> None:
        self.successes = self.failures = 0
        self._sizes = {source: source.stat().st_size if source.exists() else 0 for source in sources}
        self._counted: dict[Path, int] = {}
        self._lock = threading.RLock()
        tqdm.set_lock(self._lock)  # Its default lock is a semaphore shared between processes.
        total = max(sum(self._sizes.values()), 1)
        self._bar = tqdm(desc=self._tally(), total=total, bar_format=_BAR, disable=None, leave=False)

    def progress(self, source: Path, fraction: float) -> None:
        with self._lock:
            reached = round(fraction * self._sizes.get(source, 0))
            self._bar.set_description_str(self._tally(), refresh=False)
            self._bar.update(reached - self._counted.get(source, 0))
            self._counted[source] = reached

    def finished(self, source: Path) -> None:
        with self._lock:
            self.successes += 1
            self.progress(source, 1)

    def failed(self, source: Path, cause: str) -> None:
        with self._lock:
            self.failures += 1
            self.progress(source, 1)
            self.say(f"{source}: {cause}")

    def warn(self, source: Path, notice: str) -> None:
        self.say(f"{source}: warning: {notice}")

    def say(self, message: str) -> None:
        # A file's name may hold a newline, or an escape code that the terminal would obey.
        line = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in message)
        tqdm.write(f"enhancer: {line}", sys.stderr)

    def close(self) -> None:
        self._bar.close()

    def _tally(self) -> str:
        return f"{self.successes + self.failures}/{len(self._sizes)} files"
