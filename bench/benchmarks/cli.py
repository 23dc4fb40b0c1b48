import tempfile
from pathlib import Path

from bench.workloads.cli import fastbayes, write_mix


class Usage:
    def time_help(self):
        fastbayes("--help")


class Commands:
    params = ((1000, 1_000_000), ("csv", "parquet", "npy"))
    param_names = ("n_rows", "kind")
    number, repeat, warmup_time, timeout = 1, 2, 0, 300

    def setup(self, n_rows, kind):
        self.folder = tempfile.TemporaryDirectory()
        folder = Path(self.folder.name)
        self.data = write_mix(folder / f"data.{kind}", n_rows)
        self.labels, self.model = folder / "labels.csv", folder / "model.fb"
        fastbayes("cluster", self.data, "--save-model", self.model)

    def teardown(self, n_rows, kind):
        self.folder.cleanup()

    def time_cluster(self, n_rows, kind):
        fastbayes("cluster", self.data, "-o", self.labels)

    def time_predict(self, n_rows, kind):
        fastbayes("predict", self.model, self.data, "-o", self.labels)
