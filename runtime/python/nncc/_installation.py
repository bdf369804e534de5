"""Finds the compiler and the runtime that belong with this package. docs/python.md gives the order."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

LIBRARY = "libnncc_runtime.so.2"
LIBRARY_FOLDERS = ("lib", "lib64", f"lib/{os.uname().machine}-linux-gnu")
PACKAGE = Path(__file__).resolve().parent


def own_prefix() -> Path:
    """The folder that has bin/ and include/, in the checkout or installation that holds this package."""
    if PACKAGE.match("runtime/python/nncc"):
        return PACKAGE.parents[2] / "build"
    if PACKAGE.match("lib*/python*/*-packages/nncc"):
        return PACKAGE.parents[3]
    return PACKAGE.parent  # pip install --target


def library_folders() -> Iterator[Path]:
    yield PACKAGE  # an installation has a link or a copy here
    yield own_prefix() / "lib"
    if program := shutil.which("nncc-run"):
        yield from (Path(program).resolve().parent.parent / folder for folder in LIBRARY_FOLDERS)


def find_runtime() -> str:
    """The runtime's path, or else its name, for the dynamic loader to search."""
    found = (str(folder / LIBRARY) for folder in library_folders() if (folder / LIBRARY).exists())
    return os.environ.get("NNCC_RUNTIME_LIBRARY") or next(found, LIBRARY)


def compiler_prefixes() -> Iterator[Path]:
    yield own_prefix()
    if library := os.environ.get("NNCC_RUNTIME_LIBRARY"):
        folder = Path(library).resolve().parent
        yield from (folder.parents[name.count("/")] for name in LIBRARY_FOLDERS if folder.match(name))


def find_compiler() -> Path:
    """The absolute path of the program nncc. Raises OSError if there is none."""
    if named := os.environ.get("NNCC_COMPILER"):
        if program := shutil.which(named):
            return Path(program).absolute()
        raise OSError(f"cannot use nncc's compiler: NNCC_COMPILER is {named}, which is not a program")
    places = [str(prefix / "bin/nncc") for prefix in compiler_prefixes()]
    for place in (*places, "nncc"):
        if program := shutil.which(place):
            return Path(program).absolute()
    raise OSError(
        f"cannot find nncc's compiler at {', at '.join(places)} or on PATH; "
        "install or build it, or set NNCC_COMPILER to its path"
    )
