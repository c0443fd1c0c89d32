"""The manual keeps up with the commands and the settings."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import BaseModel
from typer.main import get_command
from typer.testing import CliRunner

from monitord.cli import app
from monitord.daemon.settings import ProcessSettings, Settings
from monitord.hooks import Plugins
from tests.docs.pages import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def commands(command, path=()):
    yield path, command
    for name, below in getattr(command, "commands", {}).items():
        yield from commands(below, (*path, name))


COMMANDS = dict(commands(get_command(app)))


def flags(command):
    return {flag for each in command.params for flag in each.opts + each.secondary_opts if flag[0] == "-"}


def sections(page):
    """By heading; the opening is under the empty name."""
    parts = re.split(r"(?m)^## (.*)\n", (ROOT / "docs" / page).read_text(encoding="utf-8"))
    return dict(zip(["", *parts[1::2]], parts[::2], strict=True))


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(re.findall(r"`([^`]*)`", text)))) - {"--help"}


@pytest.mark.parametrize("name", ["", *COMMANDS[()].commands])
def test_a_command_is_documented_with_its_flags_and_no_others(name):
    page = sections("reference/commands.md")
    own = [path for path in COMMANDS if "".join(path[:1]) == name]
    documented = flags_in(page[name])
    if f"`{name}`" in page["Columns"]:
        documented |= flags_in(page["Columns"])
    for other in re.findall(r"options of \[`(\w+)`", page[name]):
        documented |= flags_in(page[other])
    assert documented == set().union(*(flags(COMMANDS[path]) for path in own))
    assert [path for path in own if len(path) > 1 and f"`{' '.join(path)}`" not in page[name]] == []


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_help_has_examples_whose_flags_exist(path):
    shown = CliRunner().invoke(app, [*path, "--help"], prog_name="monitord").output
    examples = re.findall(rf"(?m)^ +{' '.join(['monitord', *path])}\b.*", shown)
    assert examples
    for example in examples:
        words = shlex.split(example)[1:]
        called = max((each for each in COMMANDS if tuple(words[: len(each)]) == each), key=len)
        assert {word for word in words if word[0] == "-"} <= flags(COMMANDS[called]) | {"--help"}


def test_completion_installs_and_completes_in_bash(tmp_path):
    script = """
        monitord --install-completion >&2
        source ~/.bashrc
        complete=$(complete -p monitord | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        for line in "monitord tr" "monitord train --fal" "monitord models pro"; do
            COMP_WORDS=($line) COMP_CWORD=$(($(wc -w <<< "$line") - 1))
            $complete monitord
            echo "${COMPREPLY[@]}"
        done
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"HOME": str(tmp_path), "PATH": path}
    completed = subprocess.check_output(["bash", "-ec", script], env=environment, text=True)
    assert completed.split() == ["train", "--false-alarms", "promote"]


def test_every_table_of_settings_is_documented():
    """tests/daemon/test_settings.py holds config.example.toml to every key."""
    page = sections("reference/settings.md")
    tables = {name for name, value in Settings() if isinstance(value, BaseModel | dict | tuple)}
    assert set(re.findall(r"`\[+(\w+)", page["Tables"])) == tables
    assert [key for key in ProcessSettings.model_fields if f"`{key}`" not in page["Several processes"]] == []


@pytest.mark.parametrize(
    ("trainer", "page"),
    [
        ("splitting", "internals/splitting.md"),
        ("tensor", "internals/tensor.md"),
        ("reference", "guides/processes.md"),
    ],
)
def test_every_setting_of_a_trainer_is_documented(trainer, page):
    rows = re.findall(r"(?m)^\| `(\w+)` \|", (ROOT / "docs" / page).read_text(encoding="utf-8"))
    assert set(Plugins({}).trainer(trainer).Settings.model_fields) <= set(rows)


def test_links_lead_somewhere_and_the_readme_to_every_page():
    reached = set()
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
                assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], page
            if page == PAGES[0]:
                reached.add(target)
    assert set(PAGES[1:]) <= reached
