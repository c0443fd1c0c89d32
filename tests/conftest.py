import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.command")
pytest_plugins = ["tests.scheduling", "tests.kafka", "tests.daemon.harness", "tests.daemon.stream"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """The collector would trace all that was imported and compiled, again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def shared_folder(tmp_path_factory):
    """For preload.py. The workers of one run have their folders side by side."""
    own = tmp_path_factory.getbasetemp()
    os.environ["TESTS_SHARED_FOLDER"] = str(own.parent if "PYTEST_XDIST_WORKER" in os.environ else own)


@pytest.fixture(scope="session")
def data():
    """The folder of public logs, which are not part of the project."""
    folder = Path(os.environ.get("MONITORD_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"no public logs in {folder}; point MONITORD_DATA at them")
    return folder
