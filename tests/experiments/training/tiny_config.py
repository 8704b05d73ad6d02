"""A config file that teaches the real command about `tiny`, and can make the process misbehave.

TINY_FAULT is "FUNCTION CALL ACTION". Just after that call of MODULE:FUNCTION, the process sends itself
the signal ACTION or, for "FULL", loses the ability to write more than a few bytes to any file.
"""

import itertools
import os
import pkgutil
import resource
import signal
import sys
from pathlib import Path

from data_pipelines.sources import KINDS
from enhancer.registry import ARCHITECTURES


def arm(target, call, action):
    owner, name = target.rsplit(".", 1)
    owner, calls = pkgutil.resolve_name(owner), itertools.count(1)
    original = getattr(owner, name)

    def faulty(*arguments, **keywords):
        result = original(*arguments, **keywords)
        if next(calls) == int(call):
            if action == "FULL":
                resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
            else:
                os.kill(os.getpid(), signal.Signals[action])
        return result

    setattr(owner, name, faulty)


def get_config():
    sys.path.insert(0, str(Path(__file__).parent))
    import tiny

    ARCHITECTURES.update(tiny.ARCHITECTURE)
    KINDS.update(tiny.KIND)
    if fault := os.environ.pop("TINY_FAULT", ""):
        arm(*fault.split())
    return tiny.get_config()
