"""The bytes of a file: a preamble, a JSON document, and blocks of array data.

    signature (14 bytes) | format (u16) | document size (u64) | data size (u64) | CRC-32 (u32)

The numbers are little-endian, and the checksum covers the document and the data. The document is
{"value": ..., "stacks": [[dtype, shape], ...]}. Each stack is one array in C order, and the stacks
follow the document without gaps. Arrays of one dtype and shape share a stack, along its first axis.
"""

import json
import math
import os
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from io import BufferedReader
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

FORMAT = 1
# As in PNG, a transfer that drops the high bit or rewrites line ends spoils the signature.
SIGNATURE = b"\x89fastbayes\r\n\x1a\n"
PREAMBLE = struct.Struct("<14sHQQI")
CHUNK_BYTES = 1 << 20  # stays in the cache between the checksum and the copy
FEWEST_THREADED_BYTES = 1 << 23

Stack = Sequence[NDArray[Any]]


class Unreadable(ValueError):
    """The message completes a sentence that starts with the file's name."""


def damaged(cause: str) -> Unreadable:
    return Unreadable(f"is damaged: {cause}. Restore it from a copy, or make it again.")


def write_container(file: BinaryIO, value: Any, stacks: Sequence[Stack]) -> None:
    layout = [[dtype_to_descr(each[0].dtype), [len(each), *each[0].shape]] for each in stacks]
    document = json.dumps(
        {"value": value, "stacks": layout}, separators=(",", ":"), check_circular=False
    ).encode()
    file.write(bytes(PREAMBLE.size) + document)
    size = sum(len(stack) * stack[0].nbytes for stack in stacks)
    chunks = (chunk for stack in stacks for chunk in _chunks_of_stack(stack))
    checksum = _moved(file.write, chunks, size, zlib.crc32(document))
    file.seek(0)
    file.write(PREAMBLE.pack(SIGNATURE, FORMAT, len(document), size, checksum))


def read_container(file: BufferedReader) -> tuple[Any, list[NDArray[Any]]]:
    """Nothing is allocated beyond the file's own size."""
    preamble, actual = file.read(PREAMBLE.size), os.fstat(file.fileno()).st_size
    if not preamble:
        raise damaged("it is empty")
    if not SIGNATURE.startswith(preamble[: len(SIGNATURE)]):
        raise Unreadable("is not a fastbayes file, or its start is damaged.")
    if len(preamble) < PREAMBLE.size:
        raise damaged(f"it ends after {actual} bytes")
    _, version, document_size, data_size, expected = PREAMBLE.unpack(preamble)
    if version > FORMAT:
        raise Unreadable(
            f"is in format {version}, from a newer fastbayes; this version reads up to format "
            f"{FORMAT}. Upgrade fastbayes."
        )
    if version < 1:
        raise damaged("it states no format")
    if actual != (stated := PREAMBLE.size + document_size + data_size):
        raise damaged(f"it has {actual:,} bytes, and should have {stated:,}")
    document = file.read(document_size)
    try:
        parsed = json.loads(document)
        value, stacks = parsed["value"], _allocate(parsed["stacks"], data_size)
    except (ValueError, TypeError, LookupError, RecursionError, SyntaxError) as error:
        raise damaged("its table of contents cannot be read") from error
    chunks = (chunk for stack in stacks for chunk in _chunks(stack))
    if _moved(file.readinto, chunks, data_size, zlib.crc32(document)) != expected:
        raise damaged("its checksum does not match")
    return value, stacks


def plain_dtype(description: Any) -> np.dtype[Any]:
    """Refuse a dtype whose bytes would be taken for pointers."""
    dtype = descr_to_dtype(description)
    if dtype.hasobject or dtype.itemsize == 0:
        raise ValueError(f"{dtype} is not a type of plain data")
    return dtype


def _allocate(layout: list[Any], size: int) -> list[NDArray[Any]]:
    kinds = [(plain_dtype(dtype), tuple(map(int.__index__, shape))) for dtype, shape in layout]
    sizes = [dtype.itemsize * math.prod(shape) for dtype, shape in kinds]
    if sum(sizes) != size or min(sizes, default=0) < 0:
        raise ValueError("The stacks do not fill the data.")
    return [np.empty(shape, dtype) for dtype, shape in kinds]


def _moved(
    move: Callable[[memoryview], Any], chunks: Iterable[memoryview], size: int, checksum: int
) -> int:
    """Read or write each chunk, and carry the checksum on. With much data, a second thread sums
    one chunk while the next is moved."""

    def add(chunk: memoryview) -> None:
        nonlocal checksum
        checksum = zlib.crc32(chunk, checksum)

    with ThreadPoolExecutor(1) as helper:
        for chunk in chunks:
            move(chunk)
            if size < FEWEST_THREADED_BYTES:
                add(chunk)
            else:
                helper.submit(add, chunk)
    return checksum


def _chunks_of_stack(stack: Stack) -> Iterator[memoryview]:
    step = CHUNK_BYTES // max(stack[0].nbytes, 1)
    if step < 2 or len(stack) == 1:
        for array in stack:
            yield from _chunks(array)
    else:
        for at in range(0, len(stack), step):
            yield from _chunks(np.array(stack[at : at + step], stack[0].dtype, order="C"))


def _chunks(array: NDArray[Any]) -> Iterator[memoryview]:
    """A strided array is copied a few rows at a time."""
    if array.flags.c_contiguous:
        raw = array.reshape(-1).view(np.uint8).data
        yield from (raw[at : at + CHUNK_BYTES] for at in range(0, len(raw), CHUNK_BYTES))
    else:
        step = max(CHUNK_BYTES // array[:1].nbytes, 1)
        for at in range(0, len(array), step):
            yield from _chunks(np.ascontiguousarray(array[at : at + step]))
