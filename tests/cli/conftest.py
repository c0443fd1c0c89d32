import subprocess
import sys

import pytest

from tests.models import order_log, order_model


@pytest.fixture
def monitord(tmp_path):
    """Runs the command in a folder that holds `orders.csv` and `orders.model`."""
    order_log().write_csv(tmp_path / "orders.csv")
    order_model().save(tmp_path / "orders.model")

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "monitord", *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run
