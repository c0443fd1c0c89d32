"""A real broker, shared by the whole session."""

import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "scripts" / "kafka"


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


@contextmanager
def running_broker(folder, port=None, secure_port=None):
    spare, controller = free_ports(2)
    port = port or spare
    options = ["--port", str(port), "--controller-port", str(controller), "--dir", folder]
    options += ["--secure-port", str(secure_port)] if secure_port else []
    try:
        subprocess.run([SCRIPT, "start", *options], check=True, stdout=subprocess.DEVNULL)
        yield f"127.0.0.1:{port}"
    finally:
        subprocess.run([SCRIPT, "stop", *options], check=True)


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """The broker's HOST:PORT."""
    with running_broker(tmp_path_factory.mktemp("kafka")) as address:
        yield address
