"""The commands and their options."""

import argparse
import codecs
import math
from collections.abc import Callable, Sequence
from typing import Any


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="fastbayes",
        description="Cluster the rows of a table, without being told how many clusters there are.",
        epilog="`fastbayes COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    about = "fit a mixture, print its clusters and label every row"
    cluster = commands.add_parser("cluster", help=about, description=about, allow_abbrev=False)
    _add_shared(cluster, "write each row's label and probability here; - is standard output")
    _add_fitting(cluster)
    _add_reading(cluster)

    about = "label new rows with a saved mixture"
    predict = commands.add_parser("predict", help=about, description=about, allow_abbrev=False)
    predict.add_argument("model", metavar="MODEL", help="from --save-model, or from fb.save")
    _add_shared(predict, "write each row's label and probability here (default: standard output)")
    _add_reading(predict)
    return parser.parse_args(argv)


def _add_shared(parser: argparse.ArgumentParser, output: str) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a CSV, TSV (either may be .gz), Parquet or .npy file")
    add("-o", "--output", metavar="FILE", help=output)
    _add_names(add, "-c", "--columns", help="use only these columns, as in a,b,c")
    _add_names(add, "-x", "--exclude", help="leave these columns out")
    _add_names(add, "--keep", help="copy these columns to the output, and leave them out too")
    add("-j", "--threads", type=_integer(1), metavar="N", help="default: every core")
    add("--json", action="store_true", help="print a report as JSON")
    add("-q", "--quiet", action="store_true", help="show no progress and no notes")


def _add_fitting(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("fitting").add_argument
    _add_names(add, "--categorical", help="treat these columns' values as names")
    add("--family", metavar="NAME", help="of the numeric columns, such as student_t or poisson")
    add("-k", "--clusters", type=_integer(1), metavar="K", help="fit a mixture of K components")
    add("--seed", type=_integer(0), default=0, metavar="N", help="default: 0")
    add("--draws", type=_integer(1), metavar="N", help="per chain (default: until converged)")
    add("--max-time", type=_seconds, metavar="SECONDS", help="time limit for sampling")
    add("--checkpoint", metavar="FILE", help="save progress here, and resume from it")
    add("--save-model", metavar="FILE", help="for `fastbayes predict` or fb.load")
    add("--plot", metavar="FILE", help="draw the clusters, as .png, .svg or .pdf")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("text files, where the default guess is wrong").add_argument
    add("--delimiter", type=_delimiter, metavar="CHAR", help="between fields; `tab` is a tab")
    add("--decimal", choices=[".", ","], metavar="CHAR", help="the decimal mark: . or ,")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is names")
    add("--skip", type=_integer(0), metavar="N", help="lines above the table")
    add("--missing", action="append", default=[], metavar="TEXT", help="also means a missing cell")
    add("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="default: utf-8")


def _add_names(add: Callable[..., Any], *flags: str, help: str) -> None:
    add(*flags, action="append", default=[], metavar="NAMES", help=help)


class _Version(argparse.Action):
    """Finding the version takes longer than all the rest of ``--help``."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"fastbayes {version('fastbayes')}")
        parser.exit()


def _integer(low: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < low:
            raise argparse.ArgumentTypeError(f"must be at least {low}; got {text}")
        return int(text)

    return integer


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a positive number of seconds; got {text}")


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", r"\t") else text
    if len(text) != 1 or not text.isascii() or text in '"\r\n':
        raise argparse.ArgumentTypeError(f"must be one ASCII character, or `tab`; got {text!r}")
    return text


def _encoding(text: str) -> str:
    try:
        return codecs.lookup(text).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not an encoding") from None
