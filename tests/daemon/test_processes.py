import pytest

from monitord.daemon.settings import load_settings
from monitord.errors import InputError
from tests.daemon.harness import monitord


def test_processes_share_a_daemon_and_nothing_else(start, orders, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text(
        f"state_dir = 'state'\n[[processes]]\nname = 'a'\nmodel = '{orders.model}'\n"
        f"[[processes]]\nname = 'b'\nmodel = '{orders.model}'\ncases.max_cases = 1"
    )
    daemon = start("-c", config).ready()
    for name, accepted in ("a", 5), ("b", 1):
        reply = daemon.request(f"/api/v1/events?process={name}", b"\n".join(orders.lines[:5]))[1]
        assert reply["accepted"] == daemon.metric("monitord_events_total", process=name) == accepted
        assert (tmp_path / "state" / name / "state.sqlite").exists()
    assert daemon.get("/metrics").count("# TYPE monitord_events_total") == 1
    assert daemon.request("/api/v1/status") == (400, {"error": "add ?process=NAME, one of a, b"})
    assert daemon.request("/api/v1/status?process=c")[0] == 404
    monitord("publish", orders.log, "--url", daemon.said("listening")[0]["url"], "--process", "a")
    assert daemon.metric("monitord_events_total", process="a") == 5 + len(orders.lines)
    daemon.stop()


def test_a_process_overrides_only_what_it_names():
    settings = load_settings(
        cases={"max_cases": 7, "max_closed": 8},
        kafka={"batch_records": 9, "output_topic": "shared"},
        processes=[{"name": "a", "cases": {"max_cases": 1}}],
    )
    (only,) = settings.each_process()
    assert (only.cases.max_cases, only.cases.max_closed) == (1, 8)
    assert (only.kafka.topic, only.kafka.output_topic, only.kafka.batch_records) == ("a", None, 9)
    with pytest.raises(InputError, match="a topic of its own"):
        load_settings(processes=[{"name": "a"}, {"name": "b", "topic": "a"}])
