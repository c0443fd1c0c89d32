"""An example that is followed by its output is run, in a folder with the web shop of docs/concepts.md.

A TOML block that begins with a comment such as `# rules.toml` is saved under that name for the page's examples.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.pages import ROOT, assert_shows, examples

PAGES = [
    page
    for folder in ("guides", "reference", "internals")
    for page in sorted((ROOT / "docs" / folder).glob("*.md"))
    if examples(page.read_text(encoding="utf-8"))
]


def run(code, folder, language="sh"):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = ["bash", "-eo", "pipefail"] if language == "sh" else [sys.executable]
    environment = os.environ | {"PATH": path}
    return subprocess.check_output([*shell, "-c", code], cwd=folder, env=environment, encoding="utf-8")


def block(page, language, words):
    """The one that holds these words."""
    blocks = re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"))
    (found,) = (each for each in blocks if words in each)
    return found


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    run(block("docs/concepts.md", "sh", "monitord train"), folder)
    return folder


@pytest.mark.takes(6)
def test_the_readme_shows_the_estimate_that_its_commands_give(tmp_path):
    shown = json.loads(block("README.md", "json", '"reason"'))
    given = json.loads(run(block("README.md", "sh", "monitord replay"), tmp_path).splitlines()[-1])
    for field, value in shown.items():  # another processor may round differently, and so grow other trees
        assert given[field] == (value if isinstance(value, str) else pytest.approx(value, rel=0.05))


@pytest.mark.takes(5)
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_print_what_the_page_shows(page, shop, tmp_path):
    text = page.read_text(encoding="utf-8")
    shutil.copytree(shop, tmp_path, dirs_exist_ok=True)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for name, settings in re.findall(r"(?ms)^```toml\n# (\w+\.toml)\n(.*?)^```", text):
        (tmp_path / name).write_text(settings, encoding="utf-8")
    for language, code, shown in examples(text):
        assert_shows(run(code, tmp_path, language), shown)
