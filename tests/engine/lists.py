import polars as pl

from monitord.engine.listing import Selection


def listed(engine, text="", limit=100, **filters):
    """The estimates of a list's first cases, and the number of matches."""
    selection = Selection(text, **filters)
    first, matches = engine.rank(selection, limit)
    places, frame = engine.show(selection, [each.case for each in first])
    order = pl.Series(sorted(range(len(places)), key=places.__getitem__), dtype=pl.Int64)
    return frame[order], matches - len(first) + len(places)
