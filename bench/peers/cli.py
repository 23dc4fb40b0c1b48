"""The commands, start to finish, against the script that a user would otherwise write."""

import tempfile
from functools import partial
from pathlib import Path

from ..measure import Row, timed
from ..workloads.cli import fastbayes, python, write_mix

SCRIPT = """
import sys, joblib, pandas
from sklearn.mixture import GaussianMixture
command, data, model, labels = sys.argv[1:]
X = pandas.read_csv(data)
if command == "cluster":
    mixture = GaussianMixture(20, random_state=0).fit(X)
    joblib.dump(mixture, model)
else:
    mixture = joblib.load(model)
chances = mixture.predict_proba(X)
table = pandas.DataFrame({"label": chances.argmax(1), "probability": chances.max(1).round(4)})
table.to_csv(labels, index=False)
"""


def commands(n_rows):
    with tempfile.TemporaryDirectory() as name:
        data = write_mix(Path(name, "data.csv"), n_rows)
        model, labels = Path(name, "model"), Path(name, "labels.csv")
        lines = [("cluster", data, "--save-model", model), ("predict", model, data)]
        ours = [timed(partial(fastbayes, *line, "-o", labels))[0] for line in lines]
        for (command, *_), seconds in zip(lines, ours, strict=True):
            theirs = timed(partial(python, "-c", SCRIPT, command, data, model, labels))[0]
            yield Row(f"{command}, {n_rows:,} rows", "pandas + GaussianMixture", seconds, theirs)


CASES = {"small": partial(commands, 1000), "large": partial(commands, 1_000_000)}
