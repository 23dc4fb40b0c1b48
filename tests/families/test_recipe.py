"""docs/adding-a-family.md, followed to the letter in a copy of the tree."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "adding-a-family.md").read_text()
EDITS = re.findall(r"^`([\w/.]+)`:\n\n```(\w+)\n(.*?)^```", PAGE, re.M | re.S)


def patched(text, diff):
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        before = "".join(line[1:] for line in lines if not line.startswith("+"))
        assert text.count(before) == 1, before
        text = text.replace(before, "".join(line[1:] for line in lines))
    return text


def test_the_edits_still_apply():
    diffs = [(name, block) for name, kind, block in EDITS if kind == "diff"]
    assert len(diffs) == 4
    for name, diff in diffs:
        compile(patched((ROOT / name).read_text(), diff), name, "exec")


@pytest.mark.slow
def test_the_new_family_works(tmp_path):
    pytest.importorskip("Cython")
    if not (ROOT / "build").exists():
        pytest.skip("needs a built checkout, so that only the new module is compiled")
    tree = shutil.copytree(ROOT, tmp_path / "tree", ignore=shutil.ignore_patterns(".*", "debug"))
    for name, kind, block in EDITS:
        path = tree / name
        path.write_text(patched(path.read_text(), block) if kind == "diff" else block)
    use = re.findall(r"```py\n(.*?)```", PAGE, re.S)[-1]
    suites = ["tests/families", "tests/mixture/test_moves.py", "tests/classification"]
    for command in (
        ["setup.py", "-q", "build_ext"],
        ["-m", "pytest", "-q", "-k", "geometric", *suites],
        ["-c", use],
    ):
        subprocess.run([sys.executable, *command], cwd=tree, check=True)
