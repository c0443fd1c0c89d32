"""A machine's faults in the daemon's alerts and metrics."""

from datetime import UTC, datetime

import polars as pl

from monitord.daemon.metrics.gauges import PartitionState
from tests.daemon.processing import process
from tests.daemon.test_alerts import Partition
from tests.daemon.test_attributes import lines
from tests.plants import changed, compressor, compressor_model


def test_each_alert_lasts_as_long_as_its_fault_and_over_a_restart(tmp_path, monkeypatch):
    partition = Partition(compressor_model(), tmp_path)
    monkeypatch.setattr("monitord.daemon.processing.processor.time", partition)
    log = changed(compressor(0.5, seed=1), 100, 400, temperature=pl.lit(-999.0))
    log = changed(log, 200, 300, vibration=pl.col("vibration") + 1)
    log = log.with_columns(
        time=pl.col("time") - pl.first("time") + datetime.fromtimestamp(partition.now, UTC)
    )
    firing = []
    for part in log.iter_slices(5):
        partition.now = part["time"][-1].timestamp()
        partition.commit(process(partition.processor, lines(part)))
        firing.append({kind for _, kind in partition.firing()})
        if len(firing) == 50:
            said = partition.alerts()[0]["C1", "unexpected_reading"].annotations["description"]
            assert f"vibration reads {part['vibration'][-1]:.2f}".rstrip("0") in said
            (gauge,) = (
                each
                for each in PartitionState("p", {0: partition.processor}).collect()
                if each.name == "monitord_conditions"
            )
            held = {(each.labels["kind"], each.labels["sensor"]) for each in gauge.samples if each.value}
            assert held == {("out_of_range", "temperature"), ("unexpected_reading", "vibration")}
            partition.restart()
    assert not any(firing[:20] + firing[88:])
    assert all(each == {"out_of_range"} for each in firing[20:40] + firing[68:80])
    assert all(each == {"out_of_range", "unexpected_reading"} for each in firing[40:60])
    partition.wait_for("stalled")
    assert partition.firing() == {("C1", "stalled")}


def test_a_fault_that_began_in_a_backfill_alerts_once_it_is_seen_to_hold_now(tmp_path, monkeypatch):
    partition = Partition(compressor_model(), tmp_path)
    monkeypatch.setattr("monitord.daemon.processing.processor.time", partition)
    log = changed(compressor(0.2, seed=1), 50, 60, pressure=pl.lit(-999.0))
    log = changed(log, 100, 300, vibration=pl.col("vibration") + 1)
    log = log.with_columns(time=pl.col("time") - pl.last("time") + datetime.fromtimestamp(partition.now, UTC))
    partition.commit(process(partition.processor, lines(log[:200])))
    assert not partition.firing()
    partition.restart()
    partition.commit(process(partition.processor, lines(log[200:])))
    assert partition.firing() == {("C1", "unexpected_reading")}
