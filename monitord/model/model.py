"""A trained model, and its file."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from pydantic import (
    Field,
    SerializeAsAny,
    SerializerFunctionWrapHandler,
    ValidationError,
    field_validator,
    model_serializer,
    model_validator,
)

from monitord.errors import InputError, explain
from monitord.events.column_spec import Columns
from monitord.files import replacing
from monitord.hmm.chain import Hmm
from monitord.model.readout import Readout
from monitord.parameters import Part, require
from monitord.predictors import PREDICTORS
from monitord.predictors.deviation.parameters import Limits
from monitord.predictors.features.attributes import Attribute
from monitord.predictors.features.calendar import Calendar
from monitord.predictors.features.feature import DURATION_FORECASTS, MOST_DAYS_AHEAD, Feature
from monitord.predictors.features.values import BLEND, GAP, OF_ATTRIBUTES
from monitord.predictors.next_activity.parameters import NGrams
from monitord.predictors.remaining.parameters import DurationModel

FORMAT = 2
"""Format 2 added `predictors` and `attributes`. A model without them is format 1, which earlier releases read."""


class _Envelope(msgspec.Struct):
    monitord_format: int
    hash: str
    model: dict[str, Any]


class Model(Part):
    """A chain with the parameters of its predictors. It is immutable, and named by the hash of its content.

    >>> Model.from_bytes(model.to_bytes()).id == model.id
    True
    """

    name: str
    columns: Columns
    hmm: Hmm
    calendar: Calendar = Calendar()
    # The file's format gives the parameters of its first predictors these four keys.
    durations: DurationModel | None = Field(default=None, alias="clocks")
    """None for a log without times."""
    readout: Readout | None = None
    ngrams: NGrams | None = Field(default=None, alias="contexts")
    limits: Limits = Limits()
    predictors: dict[str, SerializeAsAny[Part]] = Field(default_factory=dict)
    """The `Parameters` of any other predictor, by its name."""
    attributes: dict[str, Attribute] = Field(default_factory=dict)
    """How the features of each of `columns.attributes` are made."""
    training: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies defaults
    """What the model was learned from and how. For people; no estimate depends on it."""

    @field_validator("predictors", mode="before")
    @classmethod
    def _typed(cls, given: Any) -> dict[str, Part]:
        types = {each.name: each.Parameters for each in PREDICTORS if each.Parameters}
        require(isinstance(given, dict), "expected parameters by the name of their predictor")
        for name in given:
            require(name in types, f"this monitord has no predictor {name!r}; upgrade it")
        return {name: types[name].model_validate(parameters) for name, parameters in given.items()}

    @model_serializer(mode="wrap")
    def _without_empty_additions(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A model that uses nothing of format 2 keeps the bytes and the hash that it always had."""
        return {
            key: value
            for key, value in dump(self).items()
            if value or key not in ("predictors", "attributes")
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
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
        require(self.columns.time is not None or self.hmm.clock != "time", "the model needs a time column")
        self._check_features()
        for predictor in PREDICTORS:
            predictor.check(self)
        return self

    def _check_features(self) -> None:
        measured = {f"@{name}" for name in self.columns.sensors + self.columns.attributes}
        sources = {"", GAP, BLEND, *(["activity"] if self.columns.activity else []), *measured}
        if self.readout:
            self.readout.check(self.hmm.size, sources)
        groups = self.readout.group_count if self.readout else len(self.hmm.intentions)
        numbered = {"belief": groups, "clock": DURATION_FORECASTS, "off": MOST_DAYS_AHEAD + 1}
        offered = [each for name, found in self.attributes.items() for each in found.features(f"@{name}")]
        for name, attribute in self.attributes.items():
            require(name in self.columns.attributes, f"the attribute {name!r} has no column")
            require(attribute.kind != "number" or name in self.columns.numeric, f"{name!r} is not numeric")
            require(attribute.sent_with is None or bool(self.columns.activity), "there are no activities")
        for feature in self.features:
            require(feature.kind not in OF_ATTRIBUTES or feature in offered, f"no attribute gives {feature}")
            known = set(map(str, range(numbered[feature.kind]))) if feature.kind in numbered else sources
            require(feature.source in known, f"the read-out reads {feature.source!r}, which the model lacks")

    @property
    def features(self) -> list[Feature]:
        """Those that any predictor reads."""
        return list(dict.fromkeys(each for predictor in PREDICTORS for each in predictor.features(self)))

    def with_parameters(self, predictor: str, parameters: Part) -> Self:
        return self.replace(predictors=self.predictors | {predictor: parameters})

    def differs_only_in_names(self, other: "Model") -> bool:
        """The names of its intentions or states. Then a case can go from one to the other as it is."""
        same_hierarchy = all(
            np.array_equal(getattr(self.hmm, level), getattr(other.hmm, level))
            for level in ("intention_of", "leaf_of")
        )
        return (
            same_hierarchy
            and self.hmm.paths != other.hmm.paths
            and self._nameless_hash == other._nameless_hash
        )

    @cached_property
    def _nameless_hash(self) -> str:
        return _hash(self.model_dump(exclude={"training": True, "hmm": {"paths"}}))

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
        number = FORMAT if self.predictors or self.attributes or self.limits.usual_steps else 1
        return msgspec.json.encode(_Envelope(number, self.hash, self.model_dump()))

    @classmethod
    def from_bytes(cls, data: bytes, origin: str = "the model") -> Self:
        try:
            envelope = msgspec.json.decode(data, type=_Envelope)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"{origin} is not a monitord model, or is cut short: {error}") from error
        if not 1 <= envelope.monitord_format <= FORMAT:
            raise InputError(
                f"{origin} has format {envelope.monitord_format}, and this monitord reads up to format {FORMAT}; "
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
        """Writes the model file atomically."""
        with replacing(Path(path)) as draft:
            draft.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.from_bytes(Path(path).read_bytes(), str(path))


def _hash(content: dict[str, Any]) -> str:
    return hashlib.sha256(msgspec.json.encode(content, order="sorted")).hexdigest()[:12]
