"""Damaged, foreign and newer files are refused, and a failed save leaves the last good file."""

import errno
import json
import os
import pickle
import resource
import signal
import stat
import subprocess
import sys
import zlib

import numpy as np
import pytest

import fastbayes as fb
from fastbayes.storage.container import FORMAT, PREAMBLE, SIGNATURE
from fastbayes.storage.files import read, write


@pytest.fixture
def path(tmp_path):
    fb.save(fb.Draws.from_dict({"mu": np.arange(6.0).reshape(2, 3)}), tmp_path / "draws.fb")
    return tmp_path / "draws.fb"


def sealed(value, stacks=(), data=b"", version=FORMAT):
    document = json.dumps({"value": value, "stacks": stacks}).encode()
    sizes = len(document), len(data), zlib.crc32(document + data)
    return PREAMBLE.pack(SIGNATURE, version, *sizes) + document + data


def test_every_truncation_and_every_altered_byte(path):
    whole = path.read_bytes()
    altered = [whole[:size] for size in range(len(whole))] + [whole + b"\n"]
    for at, byte in enumerate(whole):
        altered.append(whole[:at] + bytes([byte ^ 1 << at % 8]) + whole[at + 1 :])
    for content in altered:
        path.unlink()
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"draws\.fb' is (damaged|in format|not a fastbayes)"):
            fb.load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (sealed(1, version=FORMAT + 1), "Upgrade fastbayes"),
        (pickle.dumps([1]), "not a fastbayes file"),
        (b"", "empty"),
        (sealed(["object", "FutureModel", {}]), "'FutureModel', which this version"),
        (sealed(["object", "colorsys.rgb_to_hsv", {}]), "does not know"),
        (sealed(["distribution", "describe", ["tuple", [1]], ["dict", [], []]]), "not a distri"),
        (sealed(["generator", ["dict", ["bit_generator"], ["seed"]], 0]), "not a bit generator"),
        (sealed(["object", "Gaussian", {"covariance": "round"}]), "damaged"),
        (sealed(["again", 0]), "damaged"),
        (sealed(["array", 0, 0], [["|O", [1, 1]]], bytes(8)), "damaged"),
        (sealed(["array", 0, 0], [["<f8", [1, 2**40]]], bytes(8)), "damaged"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_foreign_files(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read(path)


def test_a_full_disk_leaves_the_last_file(path):
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 22, limits[1]))
    try:
        with pytest.raises(OSError, match=r"draws\.fb") as caught:
            write(np.zeros(1 << 20), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_a_kill_in_mid_write_leaves_the_last_file(path):
    before = path.read_bytes()
    script = """if True:
        import resource, signal, sys, numpy
        from fastbayes.storage.files import write
        signal.signal(signal.SIGXFSZ, lambda *_: signal.raise_signal(signal.SIGKILL))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        write(numpy.zeros(1 << 20), sys.argv[1])"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() == before


def test_links_and_permissions_are_kept(path):
    path.chmod(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    write([1], link)
    assert link.is_symlink() and read(path) == [1] and stat.S_IMODE(path.stat().st_mode) == 0o600


def test_paths_that_cannot_be_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, message in [("pipe", "regular"), (".", "regular"), ("no/file", "No such folder")]:
        with pytest.raises(OSError, match=message):
            write([1], tmp_path / name)
