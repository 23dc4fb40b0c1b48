"""How numbers and missing cells are spelt in text files."""

import re

BLANK = " \t"

MISSING = (
    *("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None"),
    *("#N/A", "#NA", "<NA>", "\\N", "?"),
)
# Among names these may be names. In a column of numbers, capitals do not matter either.
MISSING_NUMBER = tuple(
    sorted({*(text.lower() for text in MISSING), ".", "n.a.", "-nan", "nil", "missing"})
)

NUMBER = re.compile(
    r"[-+\u2212]?(\d[\d.,'\u00a0\u202f]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.I
)
# Meant as a number, though it cannot be read as one: $5, (5), 5%, 5-, <5, 5 000.
DRESSED = re.compile(r"[-+\u2212($€£¥<>~\s]*\d[\d.,'\s]*[-)%$€£\s]*")
SEPARATED = re.compile(rf"(({NUMBER.pattern}|nan)\s+)+({NUMBER.pattern}|nan)", re.I)


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def grouped(decimal: str) -> str:
    """Return the pattern of a number with its thousands set apart."""
    marks = ("," if decimal == "." else ".") + "' \u00a0\u202f"
    return f"[-+\u2212]?[1-9][0-9]{{0,2}}([{marks}][0-9]{{3}})+([{decimal}][0-9]*)?"


def decimal_mark(columns: dict[str, list[str]], delimiter: str) -> str:
    """Return the mark that a sample of numeric columns uses, and refuse to guess at 1,234."""
    if delimiter != ";" and not any("," in "".join(cells) for cells in columns.values()):
        return "."
    proofs, doubts = {".": 0, ",": 0}, {}
    for name, cells in columns.items():
        for cell in filter(is_number, cells):
            at = max(cell.rfind("."), cell.rfind(","))
            if at < 0:
                continue
            other = "," if cell[at] == "." else "."
            if re.fullmatch(grouped(other), cell) is None:
                proofs[cell[at]] += 1
            elif cell[at] == "," or (delimiter == ";" and any(map(str.isdigit, cells))):
                doubts[name] = cell
    if any(proofs.values()):
        return "," if proofs[","] > proofs["."] else "."
    for name, cell in doubts.items():
        raise ValueError(
            f"Column {name!r} holds {cell!r}, which may be a fraction or a number in the "
            "thousands. Give the decimal mark with --decimal . or --decimal ,"
        )
    return "."
