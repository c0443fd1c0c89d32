"""Contract checks for a plugin's own tests. Each raises `AssertionError` with what was broken."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from monitord import api
from monitord.daemon.alerts.sink import Alert, AlertSink
from monitord.engine import Engine, Rules
from monitord.engine.checks import DeviationCheck
from monitord.events.cases import Cases
from monitord.events.messages.decoder import Decoder
from monitord.events.messages.translation import EventDecoder
from monitord.guards import cause, hmm_of, reasons_of
from monitord.hooks import CHECK, DECODER, SINK, TRAINER, Role
from monitord.model import Categorical, Columns, Hmm, Model
from monitord.training.trainer import Task, Trainer

__all__ = ["check_alert_sink", "check_deviation_check", "check_event_decoder", "check_trainer"]

_START = datetime(2024, 1, 1, tzinfo=UTC)
_COLUMNS = Columns(case="case", time="time", activity=("activity",))


def check_trainer(trainer: Trainer, task: Task | None = None, **settings: Any) -> None:
    """It has defaults, and gives the same valid model twice. The default task is a tiny log of orders."""
    with _contract(TRAINER, trainer):
        trainer.Settings()
        task, chosen = task or Task(Cases.of(_orders(), _COLUMNS)), trainer.Settings(**settings)
        first, second = (hmm_of(trainer, task, chosen).model_dump_json() for _ in range(2))
        _require(first == second, "equal tasks gave different models; take all chance from task.seed")


def check_event_decoder(
    decoder: EventDecoder,
    values: Sequence[bytes],
    keys: Sequence[bytes | None] | None = None,
    columns: Columns = _COLUMNS,
) -> None:
    """Sound `values` become events with these `columns`, however they are batched or keyed anew.

    >>> class Utf16:
    ...     name = "utf16"
    ...
    ...     def decode(self, values, keys):
    ...         return [value.decode("utf-16").encode() for value in values]
    >>> event = '{"case": "1", "time": "2024-05-01T09:00:00Z", "activity": "pay"}'
    >>> check_event_decoder(Utf16(), [event.encode("utf-16")] * 2)
    """
    with _contract(DECODER, decoder):
        _require(len(values) > 1, "give at least two values")
        read, keys = Decoder(columns, plugin=decoder).decode, keys or [None] * len(values)
        batch, _, rejected, _ = read(values, keys)
        _require(not rejected, f"values would be parked: {rejected}")
        alone = [read([value], [key]).batch for value, key in zip(values, keys, strict=True)]
        _require(pl.concat(alone).equals(batch), "an event depends on the other records")
        by_case = read(values, batch["case"].cast(pl.Binary).to_list()).batch
        _require(by_case.equals(batch), "an event changes once its record is keyed by case")


def check_deviation_check(
    check: DeviationCheck, model: Model | None = None, log: Path | pl.DataFrame | None = None
) -> None:
    """It answers for each event, from that row alone. The default is a tiny log of orders, with no durations."""
    model = model or Model(name="orders", columns=_COLUMNS, hmm=_one_state())
    events = _orders() if log is None else api.read(log, model.columns).events
    recorder = _Recorder()
    Engine(model, Rules().for_whole_log(), [recorder]).process(events)
    with _contract(CHECK, check):
        _require(bool(recorder.calls), "the log has no events")
        for events, estimates in recorder.calls:
            together = reasons_of(check, events, estimates).to_list()
            alone = [reasons_of(check, events[row], estimates[row])[0] for row in range(events.height)]
            _require(together == alone, "an answer depends on the other rows")


def check_alert_sink(sink: AlertSink) -> None:
    """It takes an alert, its repeat and its end. They are really sent, so point it at a stand-in.

    >>> class Printer:
    ...     name = "printer"
    ...
    ...     def send(self, alerts):
    ...         print(len(alerts), "resolved" if alerts[0].resolved else "firing")
    >>> check_alert_sink(Printer())
    2 firing
    2 firing
    2 resolved
    """
    labels = {"alertname": "CaseDeviation", "severity": "warning", "process": "orders"}
    words = {"summary": "A contract check", "description": "Nothing is wrong."}
    case = Alert(labels | {"case": 'Zoë "1" <b>\n', "kind": "stalled"}, words, "http://127.0.0.1/", _START)
    caseless = case._replace(labels=labels | {"alertname": "DeviationStorm"})
    with _contract(SINK, sink):
        for resolved in None, None, _START + timedelta(hours=1):
            returned = sink.send([each._replace(resolved=resolved) for each in (case, caseless)])  # type: ignore[func-returns-value]
            _require(returned is None, "`send` must do its work before it returns, and return nothing")


@contextmanager
def _contract(role: Role, thing: object) -> Iterator[None]:
    try:
        role.name_of(thing)
        yield
    except Exception as error:
        raise AssertionError(f"{type(thing).__name__} is no sound {role.noun}: {cause(error)}") from error


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


class _Recorder:
    """Keeps what the engine really gives a check."""

    kind = "recorded"

    def __init__(self) -> None:
        self.calls: list[tuple[pl.DataFrame, pl.DataFrame]] = []

    def check(self, events: pl.DataFrame, estimates: pl.DataFrame) -> pl.Series:
        self.calls.append((events, estimates))
        return events["case"].clear(events.height)


def _orders() -> pl.DataFrame:
    rows = [
        (f"order {case}", _START + timedelta(hours=8 * case + step), activity)
        for case in range(30)
        for step, activity in enumerate(["order", *["check"] * (1 + case % 3), "pay", "ship"])
    ]
    return pl.DataFrame(rows, ["case", "time", "activity"], orient="row")


def _one_state() -> Hmm:
    shows = Categorical(symbols=("order", "check", "pay", "ship"), probabilities=np.full((1, 4), 0.25))
    return Hmm(
        paths=(("ordering",),),
        start=np.ones(1),
        transition=np.array([[0.8]]),
        end=np.array([0.2]),
        emissions=(shows,),
    )
