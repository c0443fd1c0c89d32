"""A trained model, and its file."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
from pydantic import ValidationError, model_validator

from monitord.errors import InputError, explain
from monitord.files import replacing
from monitord.model.calendar import Calendar
from monitord.model.clocks import Clocks
from monitord.model.columns import Columns
from monitord.model.contexts import Contexts
from monitord.model.hmm import Hmm
from monitord.model.limits import Limits
from monitord.model.part import Part, require
from monitord.model.readout import Readout

FORMAT = 1


class _Envelope(msgspec.Struct):
    monitord_format: int
    hash: str
    model: dict[str, Any]


class Model(Part):
    name: str
    columns: Columns
    hmm: Hmm
    calendar: Calendar = Calendar()
    clocks: Clocks | None = None
    """None for a log without times."""
    readout: Readout | None = None
    contexts: Contexts | None = None
    limits: Limits = Limits()
    training: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies defaults
    """What the model was learned from and how. For people; no estimate depends on it."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        activities = self.hmm.activities
        for emission in self.hmm.emissions:
            found = (
                emission.sensor in self.columns.sensors if emission.sensor else bool(self.columns.activity)
            )
            require(found, f"{emission.sensor or 'the activity'} has no column")
            require(
                emission.kind == "categorical" or emission.sensor in self.columns.numeric,
                f"sensor {emission.sensor} is not among the numeric columns",
            )
        require(
            set(self.columns.numeric) <= {*self.columns.sensors, *self.columns.attributes},
            "a numeric column is neither a sensor nor an attribute",
        )
        timed = self.clocks is not None or self.hmm.clock == "time"
        require(self.columns.time is not None or not timed, "the model needs a time column")
        if self.clocks:
            self.clocks.check(self.hmm.size, len(activities.symbols) if activities else 0)
        if self.contexts:
            require(activities is not None, "contexts are made of activities")
            self.contexts.check(len(activities.symbols) if activities else 0)
        if self.readout:
            measured = {f"@{name}" for name in self.columns.sensors + self.columns.attributes}
            self.readout.check(
                self.hmm.size,
                {"", "gap", "blend", *(["activity"] if self.columns.activity else []), *measured},
            )
        return self

    @cached_property
    def hash(self) -> str:
        return _hash(self.model_dump())

    @property
    def id(self) -> str:
        """The `model` field of an estimate."""
        return f"{self.name}@{self.hash}"

    def to_bytes(self) -> bytes:
        return self.content

    @cached_property
    def content(self) -> bytes:
        return msgspec.json.encode(_Envelope(FORMAT, self.hash, self.model_dump()))

    @classmethod
    def from_bytes(cls, data: bytes, origin: str = "the model") -> Self:
        try:
            envelope = msgspec.json.decode(data, type=_Envelope)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"{origin} is not a monitord model, or is cut short: {error}") from error
        if envelope.monitord_format != FORMAT:
            raise InputError(
                f"{origin} has format {envelope.monitord_format}, and this monitord reads format {FORMAT}; "
                "upgrade monitord"
            )
        if _hash(envelope.model) != envelope.hash:
            raise InputError(f"{origin} does not match its content hash: it was damaged or edited")
        try:
            model = cls.model_validate(envelope.model)
        except ValidationError as error:
            raise InputError(f"{origin} is not a valid model: {explain(error)}") from error
        # What was stored names the model for good, and is what gets passed on, whatever fields later releases add.
        model.__dict__.update(hash=envelope.hash, content=data)
        return model

    def save(self, path: str | Path) -> None:
        with replacing(Path(path)) as draft:
            draft.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.from_bytes(Path(path).read_bytes(), str(path))


def _hash(content: dict[str, Any]) -> str:
    return hashlib.sha256(msgspec.json.encode(content, order="sorted")).hexdigest()[:12]
