"""What a plugin needs to receive alerts."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol


class Alert(NamedTuple):
    labels: Mapping[str, str]
    """Its identity. Case ids are the sender's own text: escape them wherever text can be markup."""
    annotations: Mapping[str, str]
    link: str
    began: datetime
    resolved: datetime | None = None


class AlertSink(Protocol):
    @property
    def name(self) -> str:
        """For logs and metrics."""

    def send(self, alerts: Sequence[Alert]) -> None:
        """Runs in a thread, one call at a time. Raise to be called again. Alerts that hold are repeated."""
