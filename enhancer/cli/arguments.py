"""The command's arguments. Nothing heavy is imported until they are known to be good."""

import argparse
import dataclasses
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NoReturn

PIPE = "-"
_RAW_TYPES = ("u8", "s16le", "s24le", "s32le", "f32le", "cu8", "cs8", "cs16", "cf32")

_DESCRIPTION = """\
Removes noise from recordings. The output is the input with cleaner sound, and nothing else changed.
Where the output's format cannot hold something, one line names it; where that would lose sound, the
file is refused."""

_EPILOG = """\
examples:
  enhancer noisy.wav                      writes noisy.clean.wav
  enhancer interview.m4a -o clean.flac --limit-db 12 --removed noise.wav
  enhancer recordings/ -o cleaned/ --format flac
  ffmpeg -i talk.mp4 -f wav - | enhancer - -o - | ffmpeg -i - talk.opus

formats (the output's suffix picks one):
  sound   .wav .flac .mp3 .ogg .opus .m4a .aac .aiff .caf and more
  video   .mp4 .mov .mkv .webm .ts .mxf .avi and more; all but the sound is copied
  radio   .npy, SigMF and raw IQ, with --model em

Speech may be at 8 to 192 kHz, with up to 32 channels, and of any length. An input is never
overwritten. Among several, a bad file is reported and the rest go on, and what is done is skipped.

exit status: 0 done, 1 a file failed, 2 wrong usage"""


@dataclasses.dataclass(frozen=True)
class Arguments:
    """The help text in `parse` describes each."""

    inputs: Sequence[str]
    output: str | None = None
    model: str = "speech"
    limit_db: float | None = None
    plot: Path | None = None
    removed: Path | None = None
    overwrite: bool = False
    format: str | None = None
    bitrate: int | None = None
    tracks: Sequence[int] | Literal["all"] | None = None
    raw: str | None = None
    rate: float | None = None
    channels: int = 1
    annotate: bool = False


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"enhancer: {message} (see enhancer --help)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        import importlib.metadata  # Too slow to import on every launch.

        print(f"enhancer {importlib.metadata.version('fracfusion-jax')}")
        parser.exit()


def _decibels(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not value >= 0:
        raise argparse.ArgumentTypeError(f"must be a number, 0 or more, not {text!r}")
    return value


def _quantity(text: str) -> int:
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?(?:e\d)?)([km]?)", text.strip().lower())
    if not match or (value := round(float(match[1]) * {"": 1, "k": 1e3, "m": 1e6}[match[2]])) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive number such as 48000 or 192k, not {text!r}")
    return value


def _bit_rate(text: str) -> int:
    if not 6000 <= (value := _quantity(text)) <= 10_000_000:
        raise argparse.ArgumentTypeError(f"must be from 6k to 10M bits a second, such as 192k, not {text!r}")
    return value


def _tracks(text: str) -> Sequence[int] | Literal["all"]:
    if text.strip().lower() == "all":
        return "all"
    words = [word.strip() for word in text.split(",")]
    if not all(word.isdecimal() and int(word) for word in words):
        raise argparse.ArgumentTypeError(f"must be all, or numbers from 1 such as 1,3, not {text!r}")
    return sorted(set(map(int, words)))


def parse(argv: Sequence[str] | None) -> Arguments:
    parser = _Parser(
        "enhancer",
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="a recording, a folder of them, or - for standard input")
    add(
        "-o",
        "--output",
        help="the file to write, the folder to write into, or - for standard output "
        "(default: NAME.clean.EXT beside a file, NAME.clean/ beside a folder)",
    )
    add(
        "--model",
        default="speech",
        metavar="NAME|PATH",
        help="speech (the default), speech_large (better and slower), speech_dry (removes the room too), "
        "speech_live (for live sound), speech_paper (FracFusion as printed), fno, em (radio signals), "
        "a .safetensors model file or a training workdir",
    )
    add(
        "--limit-db",
        type=_decibels,
        metavar="DB",
        help="turn noise down by at most this much: 12 is gentle, 0 returns the input (default: no limit)",
    )
    add("--removed", type=Path, metavar="FILE", help="also write the input minus the output")
    add("--plot", type=Path, metavar="PNG", help="draw one file's spectrograms before and after")
    add(
        "--annotate",
        action="store_true",
        help="list a radio signal's bursts, tones and chirps in its SigMF output",
    )
    add("--overwrite", action="store_true", help="replace outputs that already exist")
    add(
        "--format",
        type=lambda text: "." + text.lower().lstrip("."),
        metavar="EXT",
        help="the format of outputs that -o does not name (default: the input's, or wav in a pipe)",
    )
    add(
        "--bitrate",
        type=_bit_rate,
        metavar="RATE",
        help="of a lossy output, as in 192k (default: the input's)",
    )
    add(
        "--tracks",
        type=_tracks,
        metavar="N,N|all",
        help="the sound tracks to clean, counted from 1 (default: the main one; the others are copied)",
    )
    add(
        "--raw",
        type=str.lower,
        choices=_RAW_TYPES,
        metavar="TYPE",
        help=f"pipes, and files of no known suffix, hold samples with no header: {', '.join(_RAW_TYPES)}",
    )
    add("--rate", type=_quantity, metavar="HZ", help="of raw input")
    add("--channels", type=_quantity, default=1, metavar="N", help="of raw input (default: 1)")
    add("--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show the version and exit")
    args = Arguments(**vars(parser.parse_intermixed_args(argv)))
    if mistake := _mistake(args):
        parser.error(mistake)
    return args


def _mistake(args: Arguments) -> str | None:
    # Path.is_dir raises on a forbidden path.
    several = len(args.inputs) > 1 or (args.inputs[0] != PIPE and os.path.isdir(args.inputs[0]))  # noqa: PTH112
    # An empty path means the current folder, which is not what an unset shell variable meant.
    if "" in (*args.inputs, args.output):
        return "INPUT and OUTPUT cannot be empty"
    for name, given in (("--plot", args.plot), ("--removed", args.removed), ("-o -", args.output == PIPE)):
        if given and several:
            return f"{name} takes one file, and INPUT is a folder or several"
    if PIPE in args.inputs and (several or args.output is None):
        return "standard input must be the only INPUT, and needs -o"
    if args.plot and args.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        return f"--plot writes .png, .svg or .pdf, not {args.plot.name!r}"
    if not args.raw and (args.rate or args.channels != 1):
        return "--rate and --channels describe headerless input, and need --raw"
    if args.annotate and args.format and not args.format.startswith(".sigmf"):
        return f"--annotate writes SigMF, and --format is {args.format[1:]}"
    if args.tracks and PIPE in args.inputs:
        return "--tracks needs a file, as a pipe can be read only once"
    return None
