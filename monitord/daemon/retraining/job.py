"""Has a trainer process do one job, within limits. The two share only the files of a temporary folder."""

import asyncio
import os
import signal
import sys
import tempfile
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from monitord.daemon.logs import log
from monitord.daemon.settings import RetrainSettings
from monitord.events.batch import Batch
from monitord.model import Model
from monitord.training.challenge import Comparison

JOB, EVENTS, RESULT, OUTPUT = "job.json", "events.parquet", "result.json", "output.txt"
CHAMPION, CHALLENGER = "champion.model", "challenger.model"
_LOOK_SECONDS = 0.2


class Job(msgspec.Struct):
    name: str
    columns: str
    """As JSON, like `updates`."""
    fewest_cases: int
    method: str | None = None
    updates: str = "{}"
    since: datetime | None = None
    ends: tuple[str, ...] = ()
    """End activities beyond those of `columns`."""


class Result(msgspec.Struct):
    cases: int
    """Finished ones that could be used. With too few, nothing else was done."""
    comparison: Comparison | None = None


class Done(NamedTuple):
    result: Result
    challenger: Model | None


class TrainerFailed(Exception):
    pass


async def run_job(
    job: Job,
    events: Batch,
    limits: RetrainSettings,
    champion: Model | None = None,
    challenger: Model | None = None,
) -> Done:
    """Trains a challenger unless one is given, and compares it with the champion if there is one."""
    with tempfile.TemporaryDirectory(prefix="monitord-training-") as name:
        folder = Path(name)

        def pack() -> None:
            (folder / JOB).write_bytes(msgspec.json.encode(job))
            events.write_parquet(folder / EVENTS)
            for file, model in (CHAMPION, champion), (CHALLENGER, challenger):
                if model:
                    model.save(folder / file)

        def unpack() -> Done:
            result = msgspec.json.decode((folder / RESULT).read_bytes(), type=Result)
            return Done(result, Model.load(folder / CHALLENGER) if (folder / CHALLENGER).exists() else None)

        await asyncio.to_thread(pack)
        await _supervise(folder, limits)
        return await asyncio.to_thread(unpack)


async def _supervise(folder: Path, limits: RetrainSettings) -> None:
    with (folder / OUTPUT).open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "monitord.daemon.retraining", folder),
            stdin=asyncio.subprocess.PIPE,
            stdout=output,
            stderr=output,
            # So that whatever a plugin starts ends with it. Linux would give a new session an equal share
            # of the processor, however nice.
            process_group=0,
        )
    log.info("trainer started", trainer_pid=process.pid)
    deadline = time.monotonic() + limits.timeout_seconds
    try:
        while process.returncode is None:
            if time.monotonic() > deadline:
                raise TrainerFailed(f"it ran past retrain.timeout_seconds ({limits.timeout_seconds:g})")
            if _resident_bytes(process.pid) > limits.memory_bytes:
                raise TrainerFailed(f"it outgrew retrain.memory_bytes ({limits.memory_bytes:,})")
            await asyncio.sleep(_LOOK_SECONDS)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
    if process.returncode < 0:
        raise TrainerFailed(f"it was ended by signal {-process.returncode}")
    if process.returncode:
        last_words = (folder / OUTPUT).read_text(errors="replace").strip().rpartition("\n")[2][:500]
        raise TrainerFailed(last_words or f"it exited with status {process.returncode}")


def _resident_bytes(pid: int) -> int:
    """0 without /proc. A limit on address space would not do: polars and numba reserve far more than they use."""
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0
