"""The modules that mypyc compiles: all of index/ but the Numba kernels."""

from pathlib import Path

from mypyc.build import mypycify
from setuptools import setup

modules = sorted(
    str(path) for path in Path("index").rglob("*.py") if path.name != "__init__.py" and "kernels" not in path.parts
)
extensions = mypycify(modules, opt_level="3", debug_level="0", separate=True)
for extension in extensions:
    # Lets the C compiler inline calls between the functions of one module.
    extension.extra_compile_args = [*extension.extra_compile_args, "-fno-semantic-interposition"]

setup(ext_modules=extensions)
