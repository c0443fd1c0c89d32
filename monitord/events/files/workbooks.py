"""Excel and OpenDocument workbooks."""

import subprocess
import sys
from pathlib import Path

from monitord.errors import InputError
from monitord.events.files.delimited import read_delimited
from monitord.events.files.table import Request, Table


def read_workbook(content: bytes, request: Request) -> Table:
    program = [sys.executable, "-P", str(Path(__file__).with_name("workbook.py"))]
    done = subprocess.run(program, input=content, capture_output=True, check=False)
    if done.returncode < 0:
        raise InputError(
            "this workbook does not fit in memory; delete any cells far from its table, or save it as CSV"
        )
    if done.returncode:
        raise InputError("this is no workbook that can be read; save it as CSV")
    return read_delimited(done.stdout, request)
