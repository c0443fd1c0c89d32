"""Sensor readings and numeric attributes, from text or from typed values."""

import numpy as np
import polars as pl

from monitord.events.values.marks import with_mark

_SAMPLED, _STRAY_SHARE = 1000, 0.05
_WORDS = {"true": "1", "false": "0"}
_MISSING = [
    "", "na", "n/a", "n.a.", "null", "(null)", "<null>", "<na>", "\\n", "none", "nil", "missing", "-", "--", "---",
    "\N{EN DASH}", "\N{EM DASH}", "?", ".", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!",
]  # fmt: skip
_NUMBER_LIKE = (
    rf"(?i)^\s*([^a-df-z]*|[-+]?inf|nan|{'|'.join(map(pl.escape_regex, [*_WORDS, *_MISSING]))})\s*$"
)
_ACCOUNTANTS_MINUS = r"^(?:\(([0-9][0-9., ]*)\)|([0-9][0-9., ]*)-)$"
_SPACED = r"^[-+]?[0-9]{1,3}([\s'][0-9]{3})+([.,][0-9]+)?$"
_DECIMAL_COMMA = r"^[-+]?([0-9]+|[0-9]{1,3}(\.[0-9]{3})+),[0-9]+([eE][-+]?[0-9]+)?$"
_GROUPED_BY_POINTS = r"^[-+]?[1-9][0-9]{0,2}(\.[0-9]{3}){2,}$"
_GROUPED = r"^[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?$"


def parse_numbers(values: pl.Series) -> tuple[pl.Series, dict[int, str]]:
    """Float64 with null for what is missing or not finite, and by row what is wrong with the others."""
    numbers = values if isinstance(values.dtype, pl.Float64) else values.cast(pl.Float64, strict=False)
    problems: dict[int, str] = {}
    if numbers.null_count() > values.null_count():
        rows = (numbers.is_null() & values.is_not_null()).arg_true()
        spelled = values.gather(rows).to_frame().select(_read_spelled(pl.first()))
        numbers.scatter(rows, spelled["number"])
        problems = dict(spelled.select(rows, "problem").drop_nulls().iter_rows())
    array = numbers.to_numpy()
    if np.count_nonzero(finite := np.isfinite(array)) < numbers.count():
        numbers = pl.Series(np.where(finite, array, np.nan), nan_to_null=True)
    return numbers, problems


def mostly_numbers(texts: pl.Series) -> bool:
    """Whether all but a few stray values are numbers, judged by a sample."""
    given = texts.drop_nulls()
    sample = given.gather_every(len(given) // _SAMPLED + 1)
    if sample.cast(pl.Float64, strict=False).null_count() == 0:
        return True
    strays = _STRAY_SHARE * len(sample)
    if len(sample) - sample.str.contains(_NUMBER_LIKE).sum() > strays:  # spares plain text the slow parse
        return False
    return len(parse_numbers(with_mark(sample, "point"))[1]) <= strays


def _read_spelled(texts: pl.Expr) -> list[pl.Expr]:
    text = texts.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    text = text.str.replace_all("\N{MINUS SIGN}", "-").str.replace(_ACCOUNTANTS_MINUS, "-$1$2")
    text = pl.when(text.str.contains(_SPACED)).then(_without_spaces(text)).otherwise(text)
    decimal, grouped = text.str.contains(_DECIMAL_COMMA), text.str.contains(_GROUPED)
    number = (
        pl.when(decimal & grouped).then(None)
        .when(decimal | text.str.contains(_GROUPED_BY_POINTS)).then(_with_point(text))
        .when(grouped).then(text.str.replace_all(",", ""))
        .otherwise(text.replace(_WORDS))
        .cast(pl.Float64, strict=False)
    )  # fmt: skip
    problem = (
        pl.when(decimal & grouped)
        .then(pl.lit("may have a decimal or a thousands comma; write it with a point and no comma"))
        .when(number.is_null() & ~text.is_in(_MISSING))
        .then(pl.lit("is not a number; write one like 12.5, or leave it empty"))
    )
    return [number.alias("number"), problem.alias("problem")]


def _without_spaces(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(r"[\s']", "")


def _with_point(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
