"""What a build generates: the gRPC stubs, and mypyc's extensions for all of index/ but the Numba kernels."""

import subprocess
import sys
from pathlib import Path

from mypyc.build import mypycify
from setuptools import setup

protos = sorted(str(path) for path in Path("proto").rglob("*.proto"))
outputs = ["--python_out=.", "--pyi_out=.", "--grpc_python_out=."]
subprocess.run([sys.executable, "-m", "grpc_tools.protoc", "--proto_path=proto", *outputs, *protos], check=True)

modules = sorted(
    str(path) for path in Path("index").rglob("*.py") if path.name != "__init__.py" and "kernels" not in path.parts
)
# One library, index/compiled__mypyc: a library per module would compile mypyc's runtime again for each.
extensions = mypycify(modules, opt_level="3", debug_level="0", group_name="index.compiled")
for extension in extensions:
    # Lets the C compiler inline calls within the library.
    extension.extra_compile_args = [*extension.extra_compile_args, "-fno-semantic-interposition"]

setup(ext_modules=extensions)
