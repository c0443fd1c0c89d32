"""One spelling for names that look the same."""

import re
import unicodedata

import polars as pl

_ODD_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f]")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")


def normal_name(name: str) -> str:
    """With composed accents (NFC), plain spaces and no invisible characters."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", _ODD_SPACES.sub(" ", _INVISIBLE.sub("", name))).strip() or name


def normal_names(names: pl.Series) -> pl.Series:
    changes = {
        name: normal for name in names.unique().to_list() if name and (normal := normal_name(name)) != name
    }
    return names.replace(changes) if changes else names
