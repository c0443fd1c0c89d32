"""Where unusual becomes a deviation. The model file holds `Limits` as `limits`."""

from pydantic import Field

from monitord.parameters import Part


class Limits(Part):
    false_alarms: float = Field(default=0.01, gt=0, lt=1)
    """The share of normal cases that the limits were calibrated to flag."""
    cases: int = Field(default=0, ge=0)
    """How many they were calibrated on; for a stream, its events."""
    ends: bool = True
    """False for a stream, which has no right place to end."""
    surprise: float = Field(default=1e3, gt=0)
    """Nats. An event or an ending that is more surprising deviates."""
    unfinished: float = Field(default=0.0, ge=0)
    """Nats. Silence is a stall only where an ending would be more surprising; elsewhere the case may be over."""
    patience: float = Field(default=1e6, ge=1)
    """A case has stalled after this many times the 99th percentile of its gap."""
    usual_steps: float = Field(default=0.0, ge=0, exclude_if=lambda steps: not steps)
    """Of a training case, its ending included. At 0, which is not stored, a closing score is the largest surprise."""
    counts: bool = Field(default=False, exclude_if=lambda counts: not counts)
    """Whether a case deviates by closing with counts of activities that are new."""


class Silences(Part):
    """Of a machine that sends samples and never ends."""

    usual: float = Field(gt=0)
    """Seconds between two samples."""
    limit: float = Field(gt=0)
    """Seconds, after which it has stalled."""
