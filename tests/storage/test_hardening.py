"""No file crashes the process, whatever was done to it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.hardening


@pytest.mark.parametrize("step", [19, pytest.param(1, marks=pytest.mark.slow)])
def test_an_altered_model_with_a_valid_checksum_never_crashes(tmp_path, step):
    # Under AddressSanitizer, too, a huge request must end in a MemoryError.
    options = "detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=1000"
    done = subprocess.run(
        [sys.executable, "-m", "tests.storage.tampering", tmp_path, "", str(step)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"ASAN_OPTIONS": options},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-2000:]
    *crashes, counts = done.stdout.splitlines()
    assert not crashes, done.stderr[:4000]
    counts = json.loads(counts)
    assert min(counts["refused"], counts["used"]) > 1000 / step
    assert counts["stalled"] < counts["used"] / 100, done.stderr[:4000]
