"""What importing costs, and the code in the manual."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastbayes as fb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("use", "unwanted"),
    [
        ("pass", ["scipy", "sklearn", "tqdm"]),
        ("fb.sample(lambda x: -x @ x, [0], n_draws=50)", ["sklearn", "scipy.stats"]),
        ("fb.posterior, fb.processes.ChineseRestaurant, fb.families.Gaussian", ["sklearn"]),
        ("fb.DirichletProcessMixture", ["dask", "matplotlib", "numba", "duckdb"]),
    ],
)
def test_imports_are_lazy(use, unwanted):
    done = python(f"import sys, fastbayes as fb; {use}; print(*sys.modules)", ROOT)
    assert "fastbayes" in done.stdout.split(), done.stderr
    assert not set(unwanted) & set(done.stdout.split())


def test_an_unbuilt_checkout_says_so(tmp_path):
    unbuilt = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(ROOT / "fastbayes", tmp_path / "fastbayes", ignore=unbuilt)
    assert "pip install ." in python("import fastbayes", tmp_path).stderr


def public_objects():
    for name in fb.__all__:
        value = getattr(fb, name)
        if hasattr(value, "__all__"):
            yield from ((f"{name}.{inner}", getattr(value, inner)) for inner in value.__all__)
        else:
            yield name, value


def test_every_public_name_has_an_example():
    assert not [name for name, value in public_objects() if ">>>" not in (value.__doc__ or "")]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        exec(compile(block, os.fspath(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./-]+\.(?:md|png))[#)]", page.read_text())
    assert not [link for link in links if not (page.parent / link).exists()]


# A package may import only from the layers before its own.
LAYERS = [
    *(["core"], ["chains"], ["rows"], ["priors"], ["families"]),
    *(["processes", "sampling", "storage"], ["inference"], ["mixture"]),
    *(["sequences", "latent", "classification"], ["regression"], ["plot"], ["dropin", "cli"]),
]
RANKS = {package: rank for rank, layer in enumerate(LAYERS) for package in layer}


def packages_imported(path):
    """Also inside functions, but not for annotations alone."""
    source = re.sub(r"^if TYPE_CHECKING:\n(?:    .*\n)+", "", path.read_text(), flags=re.MULTILINE)
    folder = path.relative_to(ROOT).parts[:-1]
    for dots, module, names in re.findall(r"^ *from (\.*)([\w.]*) c?import (.*)", source, re.M):
        parts = [*(folder[: len(folder) + 1 - len(dots)] if dots else ()), *module.split(".")]
        if parts[0] == "fastbayes":
            yield [*filter(None, parts), names.split()[0]][1]


@pytest.mark.parametrize(
    "folder", sorted(ROOT.glob("fastbayes/*/__init__.py")), ids=lambda path: path.parent.name
)
def test_imports_point_one_way(folder):
    package = folder.parent.name
    sources = [p for p in folder.parent.rglob("*") if p.suffix in (".py", ".pyx", ".pxd")]
    imports = {(p.name, other) for p in sources for other in packages_imported(p)}
    assert imports
    assert not {(name, o) for name, o in imports if o != package and RANKS[o] >= RANKS[package]}
