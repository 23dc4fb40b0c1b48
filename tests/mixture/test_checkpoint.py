"""A resumed run ends exactly as an unbroken one."""

import errno
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import fastbayes as fb
from bench.workloads.mixtures import mix
from fastbayes.mixture import checkpoint, search
from tests.mixture.test_estimators import assert_identical

pytestmark = pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning")


def with_holes(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)


SMALL = mix(300, 3, 4).X
RUNS = {
    "collapsed": (fb.DirichletProcessMixture(n_draws=60), SMALL),
    "several rounds": (fb.DirichletProcessMixture(n_chains=2), np.exp(mix(5001, 1, 1).X / 2)),
    "screened": (fb.DirichletProcessMixture(screen=True, n_draws=60), mix(20_000, 4, 5).X),
    "truncated": (fb.DirichletProcessMixture(truncation=12, n_draws=60), SMALL),
    "finite": (fb.FiniteMixture(sampler="blocked", n_draws=60), SMALL),
    "latents": (fb.DirichletProcessMixture("student_t", n_draws=60), with_holes(SMALL)),
    "tied": (fb.DirichletProcessMixture(fb.families.Gaussian("tied"), n_draws=60), SMALL),
    "explicit": (
        fb.FiniteMixture(3, fb.families.Gaussian(sd=1), stats.norm(0, 9), n_draws=60),
        SMALL,
    ),
}


@pytest.mark.parametrize("name", RUNS)
def test_resuming_from_any_save(name, tmp_path, monkeypatch):
    model, X = RUNS[name]
    unbroken, copies = fb.load(save(model.set_params(random_state=1).fit(X), tmp_path)), []
    write = checkpoint.files.write

    def write_and_copy(content, path):
        write(content, path)
        copies.append(shutil.copy(path, tmp_path / f"copy{len(copies)}"))

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint.files, "write", write_and_copy)
        patch.setattr(checkpoint.SavedChain, "due", property(every_23rd, lambda *_: None), False)
        assert_identical(model.set_params(checkpoint=tmp_path / "run").fit(X), unbroken)
    for at in np.linspace(0, len(copies) - 1, 4).astype(int):
        assert_identical(
            model.set_params(checkpoint=copies[at], n_jobs=at % 2 + 1).fit(X), unbroken
        )


def every_23rd(chain):
    return np.inf if chain.n_drawn % 23 else 0.0


def save(model, folder):
    fb.save(model, folder / "model")
    return folder / "model"


SCRIPT = """
import sys, numpy as np, fastbayes as fb
from fastbayes.mixture import checkpoint
checkpoint.FEWEST_SECONDS, checkpoint.PATIENCE = 0, 1
model = fb.DirichletProcessMixture(n_draws=400, random_state=0, checkpoint=sys.argv[1])
model.fit(np.load(sys.argv[2]))
"""


def test_kill_9(tmp_path):
    X, path = mix(40_000, 3, 6).X, tmp_path / "run"
    np.save(tmp_path / "x.npy", X)
    with subprocess.Popen([sys.executable, "-c", SCRIPT, path, tmp_path / "x.npy"]) as process:
        while process.poll() is None and not (path.exists() and drawn(path) > 20):
            time.sleep(0.005)
        process.kill()
    assert drawn(path) > 20
    model = fb.DirichletProcessMixture(n_draws=400, random_state=0)
    unbroken = fb.load(save(model.fit(X), tmp_path))
    assert_identical(model.set_params(checkpoint=path).fit(X), unbroken)


def drawn(path):
    return max(state["n_drawn"] for state in checkpoint.files.read(path)["states"] if state)


def test_an_unseeded_run_keeps_its_keys(tmp_path):
    first, second = (
        fb.DirichletProcessMixture(n_draws=30, checkpoint=tmp_path / "run").fit(SMALL) for _ in "ab"
    )
    assert_identical(first, second)


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [(SMALL[::-1], {}, "other data"), (SMALL, {"alpha": 2.0}, "other settings")],
)
def test_another_run_is_refused_and_left_alone(tmp_path, X, options, cause):
    model = fb.DirichletProcessMixture(n_draws=10, checkpoint=tmp_path / "run").fit(SMALL)
    before = model.checkpoint.read_bytes()
    with pytest.raises(ValueError, match=cause):
        model.set_params(**options).fit(X)
    assert model.checkpoint.read_bytes() == before


def test_other_files_are_not_overwritten(tmp_path):
    (tmp_path / "notes").write_text("mine")
    for path in (tmp_path / "notes", save(fb.FiniteMixture(), tmp_path)):
        before = path.read_bytes()
        with pytest.raises(ValueError, match=path.name):
            fb.FiniteMixture(checkpoint=path).fit(SMALL)
        assert path.read_bytes() == before
    with pytest.raises(FileNotFoundError):
        fb.FiniteMixture(checkpoint=tmp_path / "no" / "run").fit(SMALL)


def test_a_full_disk_keeps_the_last_good_save(tmp_path, monkeypatch):
    model = fb.DirichletProcessMixture(n_draws=30, random_state=0, checkpoint=tmp_path / "run")
    write = checkpoint.files.write_container

    def fill_up(file, *content):
        if model.checkpoint.exists():
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        write(file, *content)

    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="No space left"):
        patch.setattr(checkpoint.files, "write_container", fill_up)
        model.fit(SMALL)
    finished = fb.load(save(model, tmp_path))
    assert drawn(model.checkpoint) == 0
    assert_identical(model.fit(SMALL), finished)


def test_warm_start_skips_the_search_and_finds_new_clusters(monkeypatch):
    data = mix(30_000, 5, 6)
    model = fb.DirichletProcessMixture(warm_start=True, random_state=0)
    assert model.fit(data.X[data.labels < 5]).n_clusters_ == 5
    monkeypatch.delattr(search, "_stages")
    assert adjusted_rand_score(model.fit(data.X).labels_, data.oracle()) > 0.99
    with pytest.raises(ValueError, match="features"):
        model.fit(data.X[:, :4])
