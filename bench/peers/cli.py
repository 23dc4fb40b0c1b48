"""The commands, start to finish, against the script that a user would otherwise write."""

import tempfile
from functools import partial
from pathlib import Path

from ..measure import Row, best_time
from ..workloads.cli import fastbayes, python, write_mix

SCRIPT = """
import sys, joblib, pandas
from sklearn.mixture import GaussianMixture
command, data, model, labels, n_clusters = sys.argv[1:]
X = pandas.read_csv(data)
if command == "cluster":
    mixture = GaussianMixture(int(n_clusters), random_state=0).fit(X)
    joblib.dump(mixture, model)
else:
    mixture = joblib.load(model)
chances = mixture.predict_proba(X)
table = pandas.DataFrame({"label": chances.argmax(1), "probability": chances.max(1).round(4)})
table.to_csv(labels, index=False)
"""


def commands(sizes, d, K):
    for n_rows in sizes:
        repeats = 3 if n_rows < 1e5 else 1
        with tempfile.TemporaryDirectory() as name:
            data = write_mix(Path(name, "data.csv"), n_rows, d, K)
            model, labels = Path(name, "model"), Path(name, "labels.csv")
            lines = [("cluster", data, "--save-model", model), ("predict", model, data)]
            ours = [best_time(partial(fastbayes, *line, "-o", labels), repeats) for line in lines]
            for (command, *_), seconds in zip(lines, ours, strict=True):
                script = partial(python, "-c", SCRIPT, command, data, model, labels, K)
                theirs = best_time(script, repeats)
                yield Row(
                    f"{command}, {n_rows:,} x {d}", "pandas + GaussianMixture", seconds, theirs
                )


CASES = {
    "standard": partial(commands, (1000, 1_000_000), 8, 20),
    "wide": partial(commands, (100, 10_000, 1_000_000), 5, 4),
}
