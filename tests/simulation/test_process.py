import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

from monitord import InputError
from monitord.simulation.parts import Activity
from monitord.simulation.process import Process
from monitord.units import DAY

ROOT = Path(__file__).parents[2]
SOUND = """\
[resources]
crane = 1
[sensors.lights]
on = 0.1
[activities.Dig]
mean = "2d"
[activities."Lift roof"]
"""


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ('mean = "1d"\nafter = ["Digg"]', "line 9, .*unknown activity 'Digg'; did you mean 'Dig'"),
        ('mean = "1d"\nafter = "Lift roof"', "line 9, .*a cycle: Lift roof after Lift roof"),
        ('mean = "1d"\nneeds = "Crane"', "line 9, .*did you mean 'crane'"),
        ('mean = "1d"\nneeds = { crane = 2 }', "line 9, .*needs 2 of 'crane', whose capacity is 1"),
        ('maen = "1d"', "line 8, activities.Lift roof.maen: unknown key 'maen'; did you mean 'mean'"),
        ("mean = 3", "line 8, .*with a unit"),
        ('mean = "3 moons"', "line 8, .*not a duration"),
        ('mean = "0s"', "line 8, .*at least 1ms"),
        ("", "line 7, .*needs a duration"),
        ('min = "3d"\nmax = "2d"', r"line 9, .*max \(2 days\) is below min"),
        ('min = "2d"\nmean = "5d"\nmax = "4d"', "line 9, .*must be below max"),
        ('min = "2d"\nmax = "4d"\nspread = "1d"', "line 10, .*spread must be below 24 hours"),
        ('mean = "1d"\nshows = { A = 0.5, B = 0.2 }', "line 9, .*sum to 0.7"),
        ('mean = "1d"\nreadings = { light = 1 }', "line 9, .*did you mean 'lights'"),
        ('mean = "1d"\nreadings = { lights = 7 }', "line 9, .*less than or equal to 1"),
        ('mean = "1d"\n[sensors.heat]\nmean = 3', "line 9, sensors.heat: .*`mean` and `spread`"),
        ('mean = "1d"\n[sensors.time]\non = 1', "line 9, .*choose another"),
        ('mean = "1d"\n[[together]]\nactivities = ["Dig", "Lift"]', "line 10, .*unknown activity 'Lift'"),
        ('mean = "1d"\n[interruptions.rain]\nevery = "1s"\nmean = "1h"', "line 10, .*over 1,000 times"),
        ('mean = "1d"\nrepeat = true', "line 9, .*unknown key 'repeat'"),
        ('mean = "1d"\nnext = { Dig = 0.5, end = 0.3 }', r"line 9, activities.Lift roof.next: .*sum to 0.8"),
        ('mean = "1d"\nnext = { Dig = 80, end = 20 }', "line 9, .*less than or equal to 1"),
        ('mean = "1d"\nnext = "Digg"', "line 9, .*did you mean 'Dig'"),
        ('mean = "1d"\nnext = ["Dig", "end"]', "line 9, .*give each its chance"),
        ('mean = "1d"\nchance = 30', "line 9, activities.Lift roof.chance: .*less than or equal to 1"),
        ('mean = "1d"\nafter = "Dig"\nnext = "Dig"', "line 10, .*next: the loop back to 'Dig' never ends"),
        ('mean = "1d"\nnext = { "Lift roof" = 0.999, end = 0.001 }', "line 9, .*over 100 times"),
        (
            'mean = "1d"\n[activities.Plan]\nmean = "1d"\nnext = { Dig = 0.5, "Lift roof" = 0.5 }\n'
            '[activities.Sell]\nmean = "1d"\nafter = ["Dig", "Lift roof"]',
            "line 14, activities.Sell.after: it can never start: it waits for both 'Dig' and 'Lift roof'",
        ),
        ("mean = 1d", "not valid TOML.*line 8"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, ending, expected):
    (tmp_path / "p.toml").write_text(SOUND + ending + "\n")
    with pytest.raises(InputError, match=f"p.toml.*{expected}"):
        Process.load(tmp_path / "p.toml")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "needs an activity"),
        ('[activities.Dig]\nmean =\N{NO-BREAK SPACE}"2d"', "line 2.*no-break spaces"),
    ],
)
def test_an_empty_or_pasted_file_is_told_what_is_wrong(tmp_path, text, expected):
    (tmp_path / "p.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=expected):
        Process.load(tmp_path / "p.toml")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    example = ROOT / "examples" / "terminal.toml"
    (tmp_path / "p.toml").write_text(example.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Process.load(tmp_path / "p.toml") == Process.load(example)


def test_the_manual_shows_a_valid_process():
    text = re.search(r"```toml\n(.*?)```", (ROOT / "docs/reference/process-toml.md").read_text(), re.DOTALL)[
        1
    ]
    assert Process.model_validate(tomllib.loads(text)).columns.numeric == ("lights", "heat")


@pytest.mark.parametrize(
    ("stated", "mean", "spread"),
    [
        ({"mean": "3d"}, 3, 3),
        ({"min": "1d", "mean": "3d"}, 3, 2),
        ({"mean": "3d", "spread": "1d"}, 3, 1),
        ({"min": "9d", "max": "11d"}, 10, (1 / 7) ** 0.5),
        ({"min": "1d", "mean": "2d", "max": "9d"}, 2, 1),
        ({"min": "1d", "mean": "2d", "max": "9d", "spread": "12h"}, 2, 0.5),
        ({"min": "2d", "max": "2d"}, 2, 0),
    ],
)
def test_durations_have_the_stated_moments(stated, mean, spread):
    days = Activity(**stated).quantiles((np.arange(20_000) + 0.5) / 20_000) / DAY
    assert (days.mean(), days.std()) == pytest.approx((mean, spread), rel=2e-3)
