"""The whole `monitord train` command on BPI 2012, beside hmmlearn with as many states and the best of its starts.

Likelihoods are per held-out event. hmmlearn has no ending, so both models are scored given that a case goes on.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from hmmlearn.hmm import CategoricalHMM

import monitord
from benchmarks import data


def train_command(log):
    """The model, and the seconds of a run that finds its kernels compiled."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "log.csv"), Path(folder, "model.json")
        command = [Path(sys.executable).with_name("monitord"), "train", source, "-o", target]
        for events in (data.split(log, 0.05)[0], log):
            events.write_csv(source)
            began = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
        return monitord.load(target).hmm, time.perf_counter() - began


def sequences(log, symbols):
    """As hmmlearn takes them. Activities that training never saw are left out."""
    log = log.filter(pl.col("activity").is_in(symbols)).sort("case", maintain_order=True)
    codes = log["activity"].cast(pl.Enum(symbols)).to_physical().to_numpy().astype(int)
    return codes[:, None], log["case"].rle().struct.field("len").to_numpy()


def held_out(start, transition, emission, test):
    scorer = CategoricalHMM(len(start), implementation="scaling")
    scorer.startprob_, scorer.transmat_, scorer.emissionprob_ = (
        _smoothed(each) for each in (start, transition, emission)
    )
    return f"{scorer.score(*test) / len(test[0]):.4f}"


def _smoothed(chances):
    """hmmlearn's zeros would make a single new step infinitely unlikely."""
    return (chances + 1e-8) / (chances + 1e-8).sum(axis=-1, keepdims=True)


def main(options):
    train, test = data.event_log(options.data, "BPI 2012")
    train = data.split(train, options.share)[0].select("case", "time", "activity")
    hmm, seconds = train_command(train)
    symbols = hmm.activities.symbols
    train, test = sequences(train, symbols), sequences(test, symbols)

    began = time.perf_counter()
    peers = [
        CategoricalHMM(
            hmm.size,
            n_iter=options.rounds,
            tol=1e-4 * len(train[0]),
            random_state=seed,
            implementation="scaling",
        ).fit(*train)
        for seed in range(options.starts)
    ]
    peer_seconds = time.perf_counter() - began
    peer = peers[np.argmax([each.monitor_.history[-1] for each in peers])]
    ours = held_out(hmm.start, hmm.transition, hmm.activities.probabilities, test)
    theirs = held_out(peer.startprob_, peer.transmat_, peer.emissionprob_, test)
    data.print_table(
        ["Trainer", "States", "Seconds", "Held-out log-likelihood per event"],
        [
            ("monitord train", str(hmm.size), f"{seconds:.1f}", ours),
            (f"hmmlearn, best of {options.starts}", str(hmm.size), f"{peer_seconds:.1f}", theirs),
        ],
    )


if __name__ == "__main__":
    parser = data.parser(__doc__)
    parser.add_argument("--share", type=float, default=1.0, help="of the training cases to use")
    parser.add_argument("--starts", type=int, default=5, help="of hmmlearn")
    parser.add_argument("--rounds", type=int, default=100, help="most rounds of EM in one start")
    main(parser.parse_args())
