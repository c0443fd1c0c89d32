import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from tests.command import MONITORD
from tests.models import order_log

FIELDS = (
    "case time trigger index model observed next intention confidence state elapsed_seconds remaining_seconds"
)
FIELDS += " remaining_seconds_p10 remaining_seconds_p90 deviation_score deviation reason"


def test_training_twice_gives_the_same_file_and_replay_an_estimate_for_each_event(monitord, tmp_path):
    for name, executable in ("a", None), ("b", [MONITORD]):  # Two forks would order their sets alike.
        said = monitord("train", "orders.csv", "-o", name, "--seed", 3, executable=executable).stdout
        assert "activity = activity" in said
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    records = [
        json.loads(line) for line in monitord("replay", "a", "orders.csv", "--close").stdout.splitlines()
    ]
    assert set(FIELDS.split()) <= records[0].keys()
    events = [(each["case"], each["observed"]) for each in records if each["trigger"] == "event"]
    assert events == order_log().select("case", "activity").rows()
    assert set({each["case"]: each["trigger"] for each in records}.values()) == {"close"}


def test_replay_projects_the_cases_open_at_a_time(monitord, tmp_path):
    monitord("replay", "orders.model", "orders.csv", "--at", "2023-11-14T22:13:35Z", "-o", "at.parquet")
    last = (
        pl.read_parquet(tmp_path / "at.parquet").group_by("case").last().filter(pl.col("trigger") != "close")
    )
    assert last.height > 10
    assert set(last["time"].dt.to_string("%T%.f")) == {"22:13:35"}
    assert (last["remaining_seconds"] > 0).all()


def test_simulated_cases_follow_the_inspected_model(monitord, tmp_path):
    facts = json.loads(monitord("inspect", "orders.model", "--json").stdout)
    assert np.sum(facts["transition"], axis=1) == pytest.approx(1)
    assert np.shape(facts["emission"]) == (len(facts["states"]), len(facts["symbols"]))
    monitord("simulate", "orders.model", "-n", 3000, "-o", "made.csv")
    made = pl.read_csv(tmp_path / "made.csv")
    shares = [(made["state"] == state).mean() for state in facts["states"]]
    assert shares == pytest.approx(facts["share"], abs=0.005)
    assert all(name in monitord("inspect", "orders.model").stdout for name in facts["intentions"][:1])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("train missing.csv -o m", "missing.csv"),
        ("train orders.csv -o nowhere/m", "no folder nowhere"),
        ("train orders.csv -o orders.csv", "would destroy"),
        ("train orders.csv -o m --method magic", "splitting"),
        ("train orders.csv -o m --set omega9=1", "omega1"),
        ("train orders.csv -o m --false-alarms 5", "between 0 and 1"),
        ("train orders.csv -o m --contamination 30", "from 0 to 0.5"),
        ("train orders.csv -o m --contamination nan", "from 0 to 0.5"),
        ("train orders.csv -o m --case Order", "Order"),
        ("replay orders.csv orders.model", "not a monitord model"),
        ("demo --for 30", "30s"),
    ],
)
def test_wrong_input_is_named(monitord, arguments, complaint):
    assert complaint in monitord(*arguments.split(), status=2).stderr


def test_help_loads_no_heavy_library():
    script = "import sys, monitord.cli; print({'numpy', 'polars', 'pydantic', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.takes(30)
def test_the_run_that_compiles_the_kernels_trains_the_same_model_as_later_ones(tmp_path):
    order_log().write_csv(tmp_path / "log.csv")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    for name in "ab":
        command = [MONITORD, "train", "log.csv", "-o", name, "--seed", "3"]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
