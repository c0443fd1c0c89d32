"""What follows from the predictors' declarations."""

import re
from pathlib import Path

from monitord.engine.state.layout import OUTPUTS


def test_the_table_of_fields_in_the_docs_is_the_declared_one():
    page = (Path(__file__).parents[2] / "docs/reference/estimates.md").read_text()
    table = re.search(r"(?s)\| Field \| Meaning \|\n\|---\|---\|\n(.*?)\n\n", page)[1]
    assert table.splitlines() == [f"| `{each.name}` | {each.doc} |" for each in OUTPUTS]
