"""Sections 4.1 and 4.2: python examples/minimal/synthetic.py sequential|parallel"""

import argparse
from pathlib import Path

from showing import show

import monitord

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", choices=["sequential", "parallel"])
    process = Path(__file__).parents[1] / f"{parser.parse_args().example}.toml"
    show(monitord.train(process, method="tensor", every="20h", settings={"samples": 1_000_000}), 20 * 3600)
