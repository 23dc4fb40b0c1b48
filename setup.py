"""Compiles every fastbayes/**/*.pyx. FASTBAYES_BUILD=debug adds checks and sanitizers."""

import os
import re
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

DEBUG = os.environ.get("FASTBAYES_BUILD") == "debug"
BUILD = "build/debug" if DEBUG else "build/release"
NUMPY = Path(numpy.__file__).parent
HEADERS = {header.name: header for header in Path("csrc").glob("*.h")}
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
# Cython's own support code, memoryviews above all, is compiled once and not into every module.
RUNTIME = "fastbayes.core._cython"

# Stated here because a CFLAGS in the environment replaces Python's own.
if sys.platform == "win32":
    COMPILE, LINK = ["/O2", "/std:c11"], []
elif DEBUG:
    COMPILE, LINK = ["-O1", "-g1", "-UNDEBUG", *SANITIZERS], SANITIZERS
else:
    COMPILE, LINK = ["-O3", "-g0", "-DNDEBUG", "-fno-math-errno", "-ffp-contract=fast"], []


def headers_behind(source):
    """The headers of csrc/ that a C file names, directly or through others."""
    found, waiting = set(), [Path(source)]
    while waiting:
        named = re.findall(r'"(\w+\.h)"', waiting.pop().read_text(encoding="utf-8"))
        new = {HEADERS[name] for name in named if name in HEADERS} - found
        found |= new
        waiting += new
    return sorted(map(str, found))


class BuildBesideSources(build_ext):
    """Also copies the modules into the checkout, which shadows the installed package."""

    def run(self):
        self.parallel = self.parallel or os.cpu_count()
        for module in self.extensions:
            module.depends = headers_behind(module.sources[0])
        super().run()
        self.copy_extensions_to_source()


modules = Extension(
    "*",
    ["fastbayes/**/*.pyx"],
    include_dirs=["csrc", numpy.get_include()],
    library_dirs=[str(NUMPY / "random" / "lib"), str(NUMPY / "_core" / "lib")],
    libraries=["npyrandom", "npymath"],
    define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
    extra_compile_args=COMPILE,
    extra_link_args=LINK,
)
runtime = Extension(RUNTIME, [], extra_compile_args=COMPILE, extra_link_args=LINK)

# Cython's worker processes may import this file.
if __name__ == "__main__":
    setup(
        cmdclass={"build_ext": BuildBesideSources},
        options={"build": {"build_base": BUILD}},
        ext_modules=cythonize(
            [modules, runtime],
            build_dir=f"{BUILD}/c",
            nthreads=os.cpu_count(),
            shared_utility_qualified_name=RUNTIME,
            compiler_directives={
                "language_level": 3,
                "boundscheck": DEBUG,
                "initializedcheck": DEBUG,
                "wraparound": False,
                "cdivision": True,
                "cpow": True,
                "auto_pickle": False,
            },
        ),
    )
