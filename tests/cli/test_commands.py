"""The commands give what the library gives, and fail without harm."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastbayes as fb
from fastbayes.cli.main import main
from tests.storage.equality import assert_same

pytest.importorskip("duckdb")
pytestmark = pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning:tests")

RNG = np.random.default_rng(0)
GROUPS = RNG.permutation(np.repeat([0, 1], [50, 30]))
X = (RNG.normal(size=(80, 2)) + 8 * GROUPS[:, None]).round(3)
FRAME = pd.DataFrame(X, columns=["a", "b"]).assign(kind=np.array(["u", "v"])[GROUPS])
FRAME.loc[5, "a"] = FRAME.loc[9, "kind"] = None


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("data.csv", index=False)

    def run_command(line, status=0):
        quick = ["--draws", "60"] if line.startswith("cluster") and "--draws" not in line else []
        found = main([*line.split(), *quick])
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run_command


def test_cluster_is_the_library_s_fit(run):
    printed = run("cluster data.csv -o labels.csv --seed 3 --save-model m.fb")
    model = fb.DirichletProcessMixture(n_draws=60, random_state=3).fit(FRAME)
    assert_same(fb.load("m.fb"), model)
    labels = pd.read_csv("labels.csv")
    assert list(labels) == ["label", "probability"]
    assert labels["label"].tolist() == GROUPS.tolist()
    np.testing.assert_allclose(labels["probability"], model.predict_proba(FRAME).max(1), atol=5e-5)
    assert printed.out == f"{model.summary()}\n" and "80 rows of 3 columns" in printed.err


def test_a_finite_mixture_of_an_array_is_the_library_s(run):
    np.save("X.npy", X)
    run("cluster X.npy -k 2 --family student_t --checkpoint run.fb -j 1 --save-model m.fb")
    family = {0: "student_t", 1: "student_t"}
    assert_same(fb.load("m.fb"), fb.FiniteMixture(2, family, n_draws=60, random_state=0).fit(X))
    assert "not a saved model" in run("predict run.fb X.npy", 1).err


def test_predict_takes_the_library_s_file(run):
    fb.save(fb.DirichletProcessMixture(n_draws=60, random_state=0).fit(FRAME), "m.fb")
    assert run("predict m.fb data.csv").out == run("cluster data.csv -o -").out


def test_json_and_plot(run):
    report = json.loads(run("cluster data.csv --json -k 2 --plot p.png -j 1 --max-time 600").out)
    assert [each["n_rows"] for each in report["clusters"]] == [50, 30]
    assert report["clusters"][1]["mean"]["b"] == pytest.approx(X[GROUPS == 1, 1].mean(), abs=0.2)
    assert report["clusters"][1]["categories"]["kind"]["v"] > 0.9
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_families(run):
    pd.DataFrame({"n": RNG.poisson(3 + 30 * GROUPS), "zip": 10001 + GROUPS}).to_csv("counts.csv")
    run("cluster counts.csv --family poisson --categorical zip --save-model m.fb -o first.csv")
    model = fb.load("m.fb")
    assert model.family == {"n": "poisson", "zip": "categorical"}
    assert run("predict m.fb counts.csv").out == Path("first.csv").read_text()


def test_predict_matches_columns(run, monkeypatch):
    expected = run("cluster data.csv -o - --save-model m.fb").out
    monkeypatch.setattr("fastbayes.cli.labels.BLOCK_CELLS", 16 * 7)
    other = FRAME[["kind", "b", "a"]].rename(columns=str.upper).assign(day="2020-01-01")
    other.to_csv("other.csv", sep=";", decimal=",", index=False)
    FRAME.to_csv("bare.csv", header=False, index=False)
    for name in ("data.csv", "other.csv", "bare.csv"):
        assert run(f"predict m.fb {name}").out == expected
    Path("one.csv").write_text("a,b,kind\n8,,unseen\n")
    assert run("predict m.fb one.csv").out.splitlines()[1].startswith("1,")
    report = json.loads(run("predict m.fb data.csv --json -o out.tsv").out)
    assert report["clusters"][0]["n_rows"] == 50
    assert Path("out.tsv").read_text() == expected.replace(",", "\t")
    FRAME[["a", "kind"]].to_csv("less.csv", index=False)
    assert "needs 'b'" in run("predict m.fb less.csv", 1).err


def test_arrays_and_unnamed_models(run):
    np.save("X.npy", X)
    expected = run("cluster X.npy -o - --save-model m.fb").out
    assert fb.load("m.fb").predict(X).tolist() == GROUPS.tolist()
    pd.DataFrame({"q": X[:, 1], "p": X[:, 0], "r": 1}).to_csv("named.csv", index=False)
    assert "needs 2 columns" in run("predict m.fb named.csv", 1).err
    assert run("predict m.fb named.csv -c p,q").out == expected


def test_kept_columns_stay_text(run):
    names = ["=1+1", "-5", "007", 'a,"b"\nc', "NA", *(f"row {at}" for at in range(75))]
    FRAME.assign(label=names).to_csv("named.csv", index=False)
    error = run("cluster named.csv", 1).err
    assert "identifier" in error and "--keep" in error and "family=" not in error
    run("cluster named.csv --keep label -o out.csv")
    out = pd.read_csv("out.csv", keep_default_na=False)
    assert out["input_label"].tolist() == ["'=1+1", *names[1:]]
    assert out["label"].tolist() == GROUPS.tolist()


def test_a_file_s_text_cannot_drive_the_terminal(run):
    FRAME.rename(columns={"a": "\x1b[2Ja"}).to_csv("odd.csv", index=False)
    out = run("cluster odd.csv").out
    assert "\x1b" not in out and "[2Ja" in out


def test_checkpoint(run):
    first = run("cluster data.csv -o - --checkpoint run.fb").out
    assert run("cluster data.csv -o - --checkpoint run.fb").out == first
    before = Path("run.fb").read_bytes()
    assert "other data" in run("cluster data.csv -x a --checkpoint run.fb", 1).err
    assert Path("run.fb").read_bytes() == before


def test_advice_names_options(run):
    error = run("cluster data.csv --draws 2 -q").err
    assert error.startswith("fastbayes: warning") and "--draws 400" in error


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cluster data.csv -o ./data.csv", "overwrite the data"),
        ("cluster data.csv --save-model soft.csv", "overwrite the data"),
        ("cluster data.csv --checkpoint hard.csv", "overwrite the data"),
        ("cluster data.csv -o same --save-model same", "overwrite --output"),
        ("predict m.fb data.csv -o m.fb", "overwrite the model"),
        ("cluster data.csv -o no/labels.csv", "No such folder"),
        ("cluster data.csv -o labels.parquet", "CSV or TSV"),
        ("cluster data.csv -o labels.csv --plot p.txt", "--plot must end in"),
        ("cluster data.csv -o labels.csv -c a,z", "names 'z', but data.csv has 'a', 'b', 'kind'"),
        ("cluster data.csv -x a,b,kind", "No column"),
        ("cluster data.csv --family gauss", "--family must be one of"),
        ("cluster data.csv --json -o -", "--json"),
        ("cluster absent.csv", "absent.csv: No such file"),
        ("cluster .", "folder"),
        ("predict data.csv m.fb", "not a fastbayes file"),
        ("predict m.fb data.csv", "not a fitted mixture"),
    ],
)
def test_errors_change_nothing(run, line, message):
    os.symlink("data.csv", "soft.csv")
    os.link("data.csv", "hard.csv")
    fb.save(fb.FiniteMixture(), "m.fb")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    printed = run(line, 1)
    assert message in printed.err and not printed.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(("arguments", "status"), [("--help", 0), ("cluster x --seed -1", 2)])
def test_usage_needs_no_heavy_import(arguments, status):
    command = [sys.executable, "-X", "importtime", "-m", "fastbayes", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status and "argparse" in done.stderr
    assert not any(word in done.stderr for word in ("numpy", "duckdb", "Traceback"))


def test_the_commands_import_neither_scikit_learn_nor_data_frames(run):
    unwanted = ["sklearn", "scipy.stats", "pandas", "polars", "pyarrow"]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({unwanted}));"
        "from fastbayes.cli.main import main; sys.exit(main())"
    )
    environment = os.environ | {"PYTHONPATH": os.path.dirname(fb.__path__[0])}
    for line in ("cluster data.csv --draws 60 --save-model m.fb", "predict m.fb data.csv"):
        command = [sys.executable, "-c", script, *line.split(), "--keep", "b", "-o", "-"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert len(done.stdout.splitlines()) == 81, done.stderr
