"""Compiles every fastbayes/**/*.pyx. FASTBAYES_BUILD=debug adds checks and sanitizers."""

import os
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

DEBUG = os.environ.get("FASTBAYES_BUILD") == "debug"
NUMPY = Path(numpy.__file__).parent
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

# Stated here because a CFLAGS in the environment replaces Python's own.
if sys.platform == "win32":
    COMPILE, LINK = ["/O2", "/std:c11"], []
elif DEBUG:
    COMPILE, LINK = ["-O1", "-g1", "-UNDEBUG", *SANITIZERS], SANITIZERS
else:
    COMPILE, LINK = ["-O3", "-g0", "-DNDEBUG", "-fno-math-errno", "-ffp-contract=fast"], []


class BuildBesideSources(build_ext):
    """Also copies the modules into the checkout, which shadows the installed package."""

    def run(self):
        self.parallel = self.parallel or os.cpu_count()
        super().run()
        self.copy_extensions_to_source()


modules = Extension(
    "*",
    ["fastbayes/**/*.pyx"],
    include_dirs=["csrc", numpy.get_include()],
    library_dirs=[str(NUMPY / "random" / "lib"), str(NUMPY / "_core" / "lib")],
    libraries=["npyrandom", "npymath"],
    define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
    depends=sorted(str(header) for header in Path("csrc").glob("*.h")),
    extra_compile_args=COMPILE,
    extra_link_args=LINK,
)

setup(
    cmdclass={"build_ext": BuildBesideSources},
    options={"build": {"build_base": "build/debug" if DEBUG else "build/release"}},
    ext_modules=cythonize(
        [modules],
        build_dir="build/debug" if DEBUG else "build/release",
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
