"""A plugin with all four hooks. Copy this folder to start your own."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from monitord import InputError
from monitord.model import Categorical, Hmm
from monitord.plugin import Alert, AlertSink, Configure, DeviationCheck, EventDecoder, Task, Trainer, hookimpl


class ChainSettings(BaseModel):
    smoothing: float = Field(default=0.01, gt=0)
    """Added to every count, so that no step is impossible."""


class Chain:
    """A plain Markov chain: one state for each activity."""

    name: ClassVar[str] = "chain"
    Settings: ClassVar[type[BaseModel]] = ChainSettings

    def fit(self, task: Task, settings: ChainSettings) -> Hmm:
        cases = task.cases
        if not cases.columns.activity:
            raise InputError("the chain method needs a log with activities")
        names, state = np.unique(cases.events["activity"].to_numpy(), return_inverse=True)
        outside = len(names)  # one more row and column, for before and after a case
        following = np.where(cases.is_last, outside, np.roll(state, -1))
        seen = ~cases.is_last | cases.ended[cases.case]  # an open case has not shown its next step

        counts = np.full((outside + 1, outside + 1), settings.smoothing)
        np.add.at(counts[outside], state[cases.bounds[:-1]], 1)
        np.add.at(counts, (state[seen], following[seen]), 1)
        counts[outside, outside] = 0
        chances = counts / counts.sum(axis=1, keepdims=True)
        return Hmm(
            paths=tuple((name,) for name in names),
            start=chances[outside, :outside],
            transition=chances[:outside, :outside],
            end=chances[:outside, outside],
            emissions=(Categorical(symbols=tuple(names), probabilities=np.eye(outside)),),
        )


class Delimited(BaseModel):
    """Reads `order 1|pay|2025-01-31T08:00:00Z`. Like the two below, it is its own settings."""

    name: ClassVar[str] = "delimited"
    separator: str = Field(default="|", min_length=1)

    def decode(self, values: Sequence[bytes], keys: Sequence[bytes | None]) -> list[bytes]:
        return [self._event(value) for value in values]

    def _event(self, value: bytes) -> bytes:
        case, activity, time = value.decode().split(self.separator)  # raising parks the record
        return json.dumps({"case": case, "activity": activity, "time": time}).encode()


class Forbidden(BaseModel):
    kind: ClassVar[str] = "forbidden"
    forbidden: tuple[str, ...] = ()

    def check(self, events: pl.DataFrame, estimates: pl.DataFrame) -> pl.Series:
        step = pl.col("observed")
        return estimates.select(pl.when(step.is_in(self.forbidden)).then(step + " is forbidden.")).to_series()


class File(BaseModel):
    name: ClassVar[str] = "file"
    alerts_file: Path
    """Required, so the sink is off until the plugin is configured."""

    def send(self, alerts: Sequence[Alert]) -> None:
        with self.alerts_file.open("a") as file:
            for alert in alerts:
                print(json.dumps({**alert.labels, "resolved": bool(alert.resolved)}), file=file)


@hookimpl
def monitord_trainer() -> Trainer:
    return Chain()


@hookimpl
def monitord_event_decoder(configure: Configure) -> EventDecoder:
    return configure(Delimited)


@hookimpl
def monitord_deviation_check(configure: Configure) -> DeviationCheck:
    return configure(Forbidden)


@hookimpl
def monitord_alert_sink(configure: Configure) -> list[AlertSink]:
    return [configure(File)]
