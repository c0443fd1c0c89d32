"""What a whole table settles about its sensors and attributes: which are numbers, and how those are written."""

from collections.abc import Collection

import polars as pl

from monitord.errors import InputError
from monitord.events.batch import Batch, measured
from monitord.events.column_spec import Columns
from monitord.events.notation import DecimalMark
from monitord.events.values.connect import are_undescribed_decimals
from monitord.events.values.marks import check_mark, has_doubtful_points, shown_mark, with_mark
from monitord.events.values.missing import Missing, sentinels_among
from monitord.events.values.numbers import mostly_numbers, parse_numbers
from monitord.events.values.readings import are_numbers, by_sensor
from monitord.events.values.spelling import normal_names


class Measurements:
    """Rewrites the numbers in `source` so that they need no mark. `columns` gains what was settled."""

    def __init__(
        self,
        source: dict[str, pl.Series],
        columns: Columns,
        typed: Collection[str],
        given: DecimalMark | None,
        decide: bool,
    ) -> None:
        """`typed` columns held numbers, not text. `decide`: no model says which columns are numeric."""
        self.notes: list[str] = []
        self.columns = columns
        holders = {name: name for name in columns.sensors + columns.attributes}
        readings = {}
        if columns.sensor_name and columns.sensor_value:
            names = normal_names(source[columns.sensor_name].str.strip_chars())
            readings = dict(by_sensor(names, source[columns.sensor_value], columns.sensors))
            holders |= dict.fromkeys(readings, columns.sensor_value)
        missing = Missing(columns.notation.missing or ())
        texts = {name: missing.without_texts((source | readings)[name]) for name in holders}
        numeric = [
            name
            for name in texts
            if (self._is_numeric(name, texts[name]) if decide else name in columns.numeric)
        ]
        written = {
            name: texts[name] for name in numeric if holders[name] not in typed and _has_marks(texts[name])
        }
        marks, mark = _marks(written, given, columns.notation.decimal)
        for name, each in written.items():
            if (rewritten := with_mark(each, marks[name])) is not each:
                source[holders[name]] = rewritten.zip_with(rewritten.is_not_null(), source[holders[name]])
        self.columns = columns.replace(
            numeric=tuple(numeric), notation=columns.notation.replace(decimal=mark)
        )

    def _is_numeric(self, name: str, texts: pl.Series) -> bool:
        plain = with_mark(texts, "point")  # a value in doubt is a number under either mark
        if are_numbers(plain) if name in self.columns.sensors else mostly_numbers(plain):
            return True
        if name in self.columns.sensors and are_undescribed_decimals(texts):
            raise InputError(
                f"{name!r} seems to hold Kafka Connect's decimals in base64, which cannot be read without their "
                "schema; set the JSON converter's decimal.format to NUMERIC, "
                "or Debezium's decimal.handling.mode to string"
            )
        _, problems = parse_numbers(plain)
        if problems and 2 * texts.str.contains(r"^\W*\d").sum() > texts.count():
            row, problem = next(iter(problems.items()))
            self.notes.append(
                f"{name!r} is read as text: {texts[row][:60]!r} in row {row + 1} {problem}, or name it with --missing"
            )
        return not problems


def _has_marks(texts: pl.Series) -> bool:
    return (
        texts.head(100).str.contains("[.,]").any()
        or texts.cast(pl.Int64, strict=False).count() < texts.count()
    )


def _marks(
    written: dict[str, pl.Series], given: DecimalMark | None, remembered: DecimalMark | None
) -> tuple[dict[str, DecimalMark | None], DecimalMark | None]:
    """For each column, and to remember: the flag's, else what it shows, else what the others do, else the model's."""
    if given:
        return dict.fromkeys(written, given), given
    marks = {name: shown_mark(texts) for name, texts in written.items()}
    with_commas = [name for name, texts in written.items() if texts.str.contains(",", literal=True).any()]
    shown = {marks[name] for name in with_commas} - {None}
    if not shown and remembered:
        shown = set(marks.values()) - {None}
    mark = shown.pop() if len(shown) == 1 else remembered
    for name, texts in written.items():
        if marks[name]:
            continue
        # Decimal commas in other columns do not show that the points in this one group thousands.
        if mark is None or (mark == "comma" and remembered != mark and has_doubtful_points(texts)):
            check_mark(name, texts, beside_commas=mark == "comma")
        else:
            marks[name] = mark
    return marks, mark


def check_sentinels(events: Batch, columns: Columns, trained: bool) -> list[str]:
    """Refuses to learn from what seems to stand for no value. A trained model takes it as its daemon would."""
    if columns.notation.missing is not None:
        return []
    found = {name: each for name in columns.numeric if (each := sentinels_among(events[measured(name)]))}
    if not found:
        return []
    name, (value, *_) = next(iter(found.items()))
    flags = " ".join(dict.fromkeys(f"--missing={value}" for values in found.values() for value in values))
    doubt = f"{name!r} holds {value}, far from its other values. If that stands for no value, pass {flags}"
    if trained:
        return [doubt]
    raise InputError(f"{doubt}; if it is one, pass --missing ''")
