"""What is learned across cases while a model runs. It enters the engine only as a numbered revision."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError

from monitord.errors import InputError, explain


class Updates(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    revision: int = Field(default=0, ge=0)
    """Each estimate names the revision under which it was made."""
    stretch: dict[str, PositiveFloat] = Field(default_factory=dict)
    """By model id: a factor on the width of the interval of time remaining."""
    accepted: tuple[str, ...] = ()
    """Patterns that are a new way of working. They raise nothing."""
    faults: tuple[str, ...] = ()
    """Patterns that are real faults. Their cases are kept out of retraining."""

    def gravity(self, pattern: str | None) -> int:
        """Of two deviations at one event, the graver is raised."""
        return (pattern in self.faults) - (pattern in self.accepted)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_text("utf-8-sig", errors="replace"))
        except ValidationError as error:
            raise InputError(f"{path} does not hold a revision: {explain(error)}") from error
