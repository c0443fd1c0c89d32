"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from monitord.errors import InputError


def check_writable(path: Path, *inputs: Path) -> None:
    """Worth calling before long work whose result goes to `path`."""
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if path.is_file() and any(each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path} is an input too; writing there would destroy it")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write, which takes the place of `path` only if the block succeeds."""
    check_writable(path)
    if path.is_char_device() or path.is_fifo():  # renaming over /dev/null would destroy it
        yield path
        return
    path = path.resolve()
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
