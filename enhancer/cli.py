"""The `enhancer` command. Nothing heavy is imported until the arguments are known to be good."""

import argparse
import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from signal_core.errors import InputError

_DESCRIPTION = """\
Removes noise from a recording, or from every recording under a folder. The output has the input's
length, sample rate, channels, sample format and tags, as far as its format allows."""

_EPILOG = """\
examples:
  enhancer noisy.wav -o clean.wav
  enhancer interview.m4a -o clean.flac --limit-db 12 --plot compare.png
  enhancer recordings/ -o cleaned/

formats (the output's suffix picks one):
  sound   .wav .flac .mp3 .ogg .opus .m4a .aac .webm .aiff .caf and more
  video   .mp4 .mov .mkv .webm; the picture is copied if the output is a video too
  radio   .npy and SigMF, with --model em

Speech may be at 8 to 192 kHz, with up to 32 channels, and of any length. An input is never
overwritten. In a folder, a bad file is reported and the rest go on, and outputs that exist are skipped.

exit status: 0 done, 1 a file failed, 2 wrong usage"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"enhancer: {message} (see enhancer --help)\n")


def _decibels(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not value >= 0:
        raise argparse.ArgumentTypeError(f"must be a number, 0 or more, not {text!r}")
    return value


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        "enhancer",
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("input", metavar="INPUT", help="a recording, or a folder of them")
    parser.add_argument(
        "-o", "--output", required=True, help="the file to write, or the folder to write into"
    )
    parser.add_argument(
        "--model",
        default="speech",
        metavar="NAME|PATH",
        help="speech (the default), speech_large (better and slower), fno, em (radio signals), "
        "a .safetensors model file or a training workdir",
    )
    parser.add_argument(
        "--limit-db",
        type=_decibels,
        metavar="DB",
        help="turn noise down by at most this much: 12 is gentle, 0 returns the input (default: no limit)",
    )
    parser.add_argument(
        "--plot", type=Path, metavar="PNG", help="draw one file's spectrograms before and after"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that already exist")
    args = parser.parse_args(argv)
    # An empty path means the current folder, which is not what an unset shell variable meant.
    if not args.input or not args.output:
        parser.error("INPUT and OUTPUT cannot be empty")
    if args.plot and os.path.isdir(args.input):  # noqa: PTH112  (Path.is_dir raises on a forbidden path.)
        parser.error("--plot draws one file, and INPUT is a folder")
    if args.plot and args.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        parser.error(f"--plot writes .png, .svg or .pdf, not {args.plot.name!r}")
    return args


def main(argv: Sequence[str] | None = None) -> int:
    args = _parse(argv)
    try:
        from enhancer.command import run

        return run(args.input, args.output, args.model, args.limit_db, args.plot, args.overwrite)
    except InputError as error:
        print(f"enhancer: {error}", file=sys.stderr)
    except OSError as error:
        print(f"enhancer: {error.filename or args.input}: {error.strerror or error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("enhancer: interrupted; no partial file was left", file=sys.stderr)
        return 130
    return 1
