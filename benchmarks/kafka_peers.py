"""The workers that benchmarks/kafka.py runs beside `monitord run`. All are exactly-once."""

import argparse
import asyncio
import os
import subprocess
from datetime import datetime
from operator import itemgetter
from pathlib import Path

import msgspec
import numpy as np
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from monitord.daemon.runtime.tuning import quieten_collector
from monitord.events.column_spec import ACTIVITY_SEPARATOR
from monitord.model.model import Model


def tables_of(model):
    """What the peers' filter reads, under the names that StreamsPeer.java has for it."""
    hmm, columns, remaining = model.hmm, model.columns, model.durations.remaining
    symbols = hmm.activities.symbols
    onward = hmm.transition / np.maximum(hmm.transition.sum(axis=1, keepdims=True), 1e-300)
    return {
        "id": model.id,
        "caseField": columns.case,
        "timeField": columns.time,
        "activityFields": columns.activity,
        "start": hmm.start,
        "onward": onward,
        "likelihoods": dict(zip(symbols, np.ascontiguousarray(hmm.activities.probabilities.T), strict=True)),
        "intentionOf": hmm.intention_of,
        "intentions": hmm.intentions,
        "paths": ["/".join(path) for path in hmm.paths],
        "following": [symbols[index] for index in (onward @ hmm.activities.probabilities).argmax(axis=1)],
        "quantiles": [np.interp([0.1, 0.5, 0.9], cdf, remaining.grid).tolist() for cdf in remaining.by_state],
    }


def numpy_filter(model):
    """One forward step an event, with the estimate's fields. It does less than monitord: no silence, no
    closing, and times remaining looked up for the likeliest state instead of mixed by the belief."""
    hmm, columns = model.hmm, model.columns
    identity, onward, likelihoods, paths, following, quantiles = itemgetter(
        "id", "onward", "likelihoods", "paths", "following", "quantiles"
    )(tables_of(model))
    membership = np.eye(len(hmm.intentions))[hmm.intention_of]

    def step(event, state):
        activity = ACTIVITY_SEPARATOR.join([event[name] for name in columns.activity])
        now = datetime.fromisoformat(event[columns.time]).timestamp()
        # Raw floats are the cheapest thing to keep: events so far, start, worst surprise, belief.
        if stored := state.get_bytes("case"):
            row = np.frombuffer(stored)
            count, began, worst = row[:3].tolist()
            prior = row[3:] @ onward
        else:
            count, began, worst, prior = 0, now, 0.0, hmm.start
        joint = prior * likelihoods[activity]
        evidence = float(joint.sum())
        belief = joint / evidence if evidence else prior
        worst = max(worst, -float(np.log(evidence or 1e-12)))
        state.set_bytes("case", np.array([count + 1, began, worst]).tobytes() + belief.tobytes())
        intentions = belief @ membership
        intention, leaf = intentions.argmax(), belief.argmax()
        low, median, high = quantiles[leaf]
        return {
            "case": event[columns.case],
            "time": event[columns.time],
            "trigger": "event",
            "index": int(count) + 1,
            "model": identity,
            "observed": activity,
            "next": following[leaf],
            "intention": hmm.intentions[intention],
            "confidence": float(intentions[intention]),
            "state": paths[leaf],
            "elapsed_seconds": now - began,
            "remaining_seconds": median,
            "remaining_seconds_p10": low,
            "remaining_seconds_p90": high,
            "deviation_score": worst,
            "deviation": None,
            "reason": None,
        }

    return step


def streams(options):
    """Becomes the JVM, so that its process is the one that is measured."""
    here, folder = Path(__file__).parent, Path(options.state_dir)
    jars, tables = here.parent / ".cache/streams", folder / "tables.json"
    if not jars.exists():
        fetch = [
            "mvn",
            "--quiet",
            "--batch-mode",
            "-f",
            here / "streams.pom.xml",
            "dependency:copy-dependencies",
        ]
        subprocess.run([*fetch, f"-DoutputDirectory={jars}"], check=True)
    subprocess.run(["javac", "-cp", f"{jars}/*", "-d", folder, here / "StreamsPeer.java"], check=True)
    tables.write_bytes(msgspec.json.encode(tables_of(Model.load(options.model)), enc_hook=np.ndarray.tolist))
    arguments = [options.kafka, options.topic, tables, folder, str(round(options.commit_seconds * 1000))]
    # Of the collectors, the serial one takes the least CPU time.
    java = ["java", "-Xms2g", "-Xmx2g", "-XX:+UseSerialGC", "-cp", f"{folder}:{jars}/*"]
    os.execvp("java", [*java, "StreamsPeer", *arguments])


def quix(options):
    from quixstreams import Application

    app = Application(
        broker_address=options.kafka,
        consumer_group=options.topic,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=options.commit_seconds,
        consumer_poll_timeout=min(1.0, options.commit_seconds / 4),
        # By default librdkafka sleeps a second whenever its queue is full, and waits 45 s for a dead worker.
        consumer_extra_config={"fetch.queue.backoff.ms": 10, "session.timeout.ms": 10_000},
        producer_extra_config={"compression.type": "lz4"},
        state_dir=options.state_dir,
        loglevel="WARNING",
    )
    estimates = app.dataframe(app.topic(options.topic)).apply(
        numpy_filter(Model.load(options.model)), stateful=True
    )
    estimates.to_topic(app.topic(f"{options.topic}.estimates"))
    quieten_collector()
    app.run()


async def copy(options):
    """aiokafka's quickest public calls."""
    consumer = AIOKafkaConsumer(
        options.topic,
        bootstrap_servers=options.kafka,
        group_id=options.topic,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        isolation_level="read_committed",
        max_partition_fetch_bytes=4 * 2**20,
    )
    producer = AIOKafkaProducer(
        bootstrap_servers=options.kafka,
        transactional_id=options.topic,
        compression_type="snappy",
        max_batch_size=1_000_000,
    )
    async with consumer, producer:
        quieten_collector()
        while True:
            for source, records in (await consumer.getmany(timeout_ms=1000, max_records=25_000)).items():
                batches = [producer.create_batch()]
                for record in records:
                    while not batches[-1].append(
                        timestamp=record.timestamp, key=record.key, value=record.value
                    ):
                        batches.append(producer.create_batch())
                async with producer.transaction():
                    for batch in batches:
                        await producer.send_batch(
                            batch, f"{options.topic}.estimates", partition=source.partition
                        )
                    await producer.send_offsets_to_transaction(
                        {source: records[-1].offset + 1}, options.topic
                    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["streams", "quix", "copy"])
    for name in "--kafka", "--topic", "--model", "--state-dir":
        parser.add_argument(name, required=True)
    parser.add_argument("--commit-seconds", type=float, default=5.0)
    options = parser.parse_args()
    if options.peer == "streams":
        streams(options)
    elif options.peer == "quix":
        quix(options)
    else:
        asyncio.run(copy(options))
