"""Files for the command line, and the command itself."""

import subprocess
import sys

import duckdb
import numpy as np

from .mixtures import mix


def write_mix(path, n, d=8, K=20):
    """The standard workload to six decimals, in the format that the path's extension names."""
    X = mix(n, d, K).X.round(6)
    if path.suffix == ".npy":
        np.save(path, X)
    else:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            connection.register("mix", {f"v{j}": X[:, j].copy() for j in range(d)})
            connection.execute(f"COPY mix TO '{path}'")
    return path


def python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def fastbayes(*arguments):
    python("-m", "fastbayes", *arguments)
