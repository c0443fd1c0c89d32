"""A model as one offline HTML page.

Each module computes plain data, and the template of the same name draws it. To add a section, such as one on a
trainer's notes in `model.training`, write a template and list it in `SECTIONS`.
"""

import jinja2

from monitord.model import Model
from monitord.units import spell_duration
from monitord.web.report.diagram import diagram
from monitord.web.report.durations import durations
from monitord.web.report.importance import rankings
from monitord.web.report.log import Seen
from monitord.web.report.matrix import matrix
from monitord.web.report.outline import outline, usual_route
from monitord.web.report.sizes import sizes
from monitord.web.report.timelines import timelines

SECTIONS = ("story", "diagram", "timelines", "durations", "importance", "matrix", "sizes")


def render(model: Model, seen: Seen | None = None) -> str:
    """Without what was `seen` in a log, example cases are drawn from the model."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(percent=_percent, duration=_duration, count="{:,}".format)
    intentions = outline(model)
    visits = seen.visits if seen else None
    return templates.get_template("page.html").render(
        sections=SECTIONS,
        model=model,
        from_log=seen is not None,
        unknown=seen.unknown if seen else 0,
        intentions=intentions,
        route=usual_route(intentions),
        diagram=diagram(model.hmm, intentions),
        timelines=timelines(model, intentions, visits),
        durations=durations(model, intentions, visits),
        rankings=rankings(model),
        matrix=matrix(model, intentions),
        sizes=sizes(model),
    )


def _percent(share: float) -> str:
    return "<1%" if 1e-9 < share < 0.005 else f"{share:.0%}"


def _duration(seconds: float) -> str:
    return spell_duration(seconds) if seconds >= 1 else "under a second"
