"""What a daemon would have paged, had a log come to it live: `playing` raises the alerts, and `scoring` judges them."""

from pathlib import Path
from typing import Any

from monitord import api
from monitord.daemon.alerts.dry_run import playing, scoring
from monitord.daemon.processing.alerting.severity import check_severities
from monitord.daemon.settings import load_settings
from monitord.errors import InputError
from monitord.hooks import Plugins
from monitord.model import Model


def dry_run(
    model: Model,
    source: api.Source,
    config: str | Path | None = None,
    *,
    process: str | None = None,
    **columns: Any,
) -> dict[str, Any]:
    """Counts the alerts that a daemon with the settings in `config` would have raised, and how many came true.

    >>> found = monitord.dry_run(model, "orders.csv")
    >>> found["alerts"] == sum(each["alerts"] for each in found["kinds"])
    True
    """
    settings = load_settings(Path(config) if config else None).of_process(process)
    checks = Plugins(settings.plugins).checks()
    check_severities(settings.alerts, checks)
    if not model.durations:
        raise InputError(f"{model.id} was trained without times, so there are no days to count alerts by")
    events = api.read_for(model, source, settings.cases, columns).events
    return scoring.report(playing.play(model, events, settings, checks), settings.cases)
