"""The examples on a page of the manual, and their output."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def examples(text):
    """The language, the code and the output of each block that a `text` block directly follows."""
    return re.findall(r"(?m)^```(sh|python)\n([^`]*)```\n\n```text\n([^`]*)```", text)


def assert_shows(printed, shown):
    """Numbers and spacing may differ, and a line of `...` stands for any lines."""

    def outline(text):
        return [re.sub(r"\d[\d,.]*", "0", " ".join(line.split())) + "\n" for line in text.splitlines()]

    pattern = "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in outline(shown))
    assert re.fullmatch(pattern, "".join(outline(printed))), f"printed:\n{printed}\nshown:\n{shown}"
