import json

import polars as pl

from monitord.model import Model
from tests.models import order_log


def test_a_given_name_reaches_the_estimates_and_survives_training_over_the_file(monitord, tmp_path):
    assert "  1  " in monitord("label", "orders.model").stdout
    assert "no intention 'x'" in monitord("label", "orders.model", "--rename", "x=y", status=2).stderr
    monitord("label", "orders.model", "--rename", "1=Opening")
    first = json.loads(monitord("hindsight", "orders.model", "orders.csv").stdout.splitlines()[0])
    assert (first["index"], first["intention"]) == (1, "Opening")
    assert "names in orders.model" in monitord("train", "orders.csv", "-o", "orders.model").stdout
    assert "Opening" in Model.load(tmp_path / "orders.model").hmm.intentions


def test_a_model_named_from_a_log_is_scored_on_the_column_it_remembers(monitord):
    assert "no labels" in monitord("label", "orders.model", "orders.csv", status=2).stderr
    monitord("label", "orders.model", "orders.csv", "--label", "intention", "-o", "named.model")
    scores = json.loads(monitord("evaluate", "named.model", "orders.csv", "--json").stdout)["intentions"]
    assert scores["mapping"] == {}
    assert scores["accuracy"] > scores["baselines"]["commonest label"]["accuracy"]
    words = monitord("evaluate", "orders.model", "orders.csv", "--label", "intention").stdout
    assert "counts as its commonest label" in words


def test_segments_and_the_report_go_to_files(monitord, tmp_path):
    monitord("hindsight", "orders.model", "orders.csv", "--segments", "-o", "visits.csv")
    assert pl.read_csv(tmp_path / "visits.csv")["events"].sum() == order_log().height
    monitord("inspect", "orders.model", "--report", "report.html", "--log", "orders.csv")
    assert "Real cases" in (tmp_path / "report.html").read_text(encoding="utf-8")
