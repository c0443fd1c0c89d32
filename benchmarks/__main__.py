"""Runs the benchmarks, and writes their figures into the docs. Let nothing else run meanwhile.

A page asks for figures with a comment that holds the command, and they replace all up to the next `<!-- end -->`.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import data, models

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"<!-- (benchmarks\.(\w+).*?) -->\n(?s:.*?)<!-- end -->")


def refresh(page, block, folder):
    command = [sys.executable, "-m", *(folder if word == "DATA" else word for word in shlex.split(block[1]))]
    print(f"{page.name}: {block[1]}", flush=True)
    figures = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    print(figures, flush=True)
    page.write_text(page.read_text().replace(block[0], f"<!-- {block[1]} -->\n\n{figures}\n\n<!-- end -->"))


if __name__ == "__main__":
    blocks = [
        (page, each)
        for page in sorted(ROOT.glob("docs/**/*.md"))
        for each in BLOCK.finditer(page.read_text())
    ]
    parser = data.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=sorted({block[2] for _, block in blocks}))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ[models.CACHE] = cache
        for page, block in blocks:
            if not options.only or block[2] in options.only:
                refresh(page, block, options.data.resolve())
