"""How grave each kind of deviation is."""

from collections.abc import Sequence

from monitord.daemon.settings import AlertSettings
from monitord.engine import Rules
from monitord.engine.checks import DeviationCheck
from monitord.engine.state.layout import KINDS
from monitord.errors import InputError, unknown
from monitord.predictors.base.kinds import GRAVE

CRITICAL, WARNING, NONE = "critical", "warning", "none"


def severity_of(kind: str | None, rule: str | None, rules: Rules, settings: AlertSettings) -> str:
    if kind is None:
        return WARNING
    default = CRITICAL if kind in GRAVE else WARNING
    return rules.severity_of(kind, rule) or settings.severity.get(kind, default)


def check_severities(settings: AlertSettings, checks: Sequence[DeviationCheck]) -> None:
    kinds = [*KINDS, *(each.kind for each in checks)]
    for kind in settings.severity:
        if kind not in kinds:
            raise InputError(f"alerts.severity: {unknown('kind', kind, kinds)}")
