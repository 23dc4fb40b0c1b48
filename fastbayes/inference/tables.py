"""Plain-text tables."""


def aligned(rows: list[list[str]]) -> str:
    """Return the rows as lines, with the first column to the left and the rest to the right."""
    first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in rows
    )
