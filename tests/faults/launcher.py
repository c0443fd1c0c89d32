"""`monitord`, but it signals itself at a chosen step of a commit: `python launcher.py TRIGGER run ...`

Writing "STEP SIGNAL" to the file TRIGGER arms it. The file is renamed to TRIGGER.fired at that very step.
"""

import asyncio
import os
import signal
import sys
from pathlib import Path

from aiokafka import AIOKafkaProducer
from aiokafka.conn import AIOKafkaConnection

from monitord.cli import main

STEPS = "processed", "estimates_sent", "state_sent", "all_sent", "commit_asked", "committed"
WITHHELD = {"estimates_sent": "changelog", "state_sent": "estimates"}
"""A transaction's sends run side by side. Holding one back puts the other first."""


def install(trigger):
    begin, send_batch, commit, send = (
        AIOKafkaProducer.begin_transaction,
        AIOKafkaProducer.send_batch,
        AIOKafkaProducer.commit_transaction,
        AIOKafkaConnection.send,
    )
    victim = step = how = None

    def reach(reached, producer):
        nonlocal victim
        if producer is victim is not None and reached == step:
            victim = None
            trigger.rename(trigger.with_suffix(".fired"))
            os.kill(os.getpid(), signal.Signals[how])

    async def beginning(self):
        nonlocal victim, step, how
        if trigger.exists() and (victim is None or victim is self or victim._closed):
            victim, (step, how) = self, trigger.read_text().split()
        reach("processed", self)
        await begin(self)

    async def sending_batch(self, batch, topic, *, partition):
        kind = topic.rpartition(".")[2]
        if self is victim and WITHHELD.get(step) == kind:
            await asyncio.Event().wait()
        delivery = await send_batch(self, batch, topic, partition=partition)
        if self is victim and step in WITHHELD and kind in WITHHELD.values():
            await delivery
            reach(step, self)
        return delivery

    async def committing(self):
        reach("all_sent", self)
        await commit(self)
        reach("committed", self)

    def sending(self, request, *arguments, **options):
        reply = send(self, request, *arguments, **options)
        if victim and "EndTxn" in type(request).__name__ and self in victim.client._conns.values():
            reach("commit_asked", victim)
        return reply

    AIOKafkaProducer.begin_transaction = beginning
    AIOKafkaProducer.send_batch = sending_batch
    AIOKafkaProducer.commit_transaction = committing
    AIOKafkaConnection.send = sending


if __name__ == "__main__":
    install(Path(sys.argv.pop(1)))
    main()
