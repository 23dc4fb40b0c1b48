"""What the command says to a person."""

import re
import sys

# A file's text must not drive the terminal.
CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")

REWORDINGS = {
    r"Drop it, (make it the index|.*?), or state its family with family=.*": (
        "Leave it out with --exclude or --keep, or name it in --categorical."
    ),
    r"\bn_draws=": "--draws ",
    r"\bmax_time\b": "--max-time",
    r"see predict_proba": "see the probabilities",
}


def printable(text: str) -> str:
    return CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def note(text: str) -> None:
    print(f"fastbayes: {printable(text)}", file=sys.stderr)


def in_options(message: str) -> str:
    """Put the library's advice in terms of the command's options."""
    for pattern, wording in REWORDINGS.items():
        message = re.sub(pattern, wording, message)
    return message


def listed(names: list[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(f"{name!r:.60}" for name in names[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
