"""The days on which a process is worked on."""

from datetime import date

from pydantic import Field, field_serializer, field_validator

from monitord.model.part import Part, require


class Calendar(Part):
    """In the time zone of the model's columns. Without holidays, the read-out learns the week by itself."""

    holidays: tuple[date, ...] = ()
    working_days: tuple[bool, ...] = Field(default=(True,) * 7, min_length=7, max_length=7)
    """From Monday."""

    @field_validator("working_days")
    @classmethod
    def _some(cls, days: tuple[bool, ...]) -> tuple[bool, ...]:
        require(any(days), "no day is a working day")
        return days

    @field_serializer("holidays")
    def _as_text(self, holidays: tuple[date, ...]) -> list[str]:
        return [day.isoformat() for day in holidays]
