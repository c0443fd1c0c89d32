"""A steady, seeded stream of orders that open and close, with some deviations and broken records."""

import asyncio
import heapq
import itertools
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

from aiokafka import AIOKafkaProducer

from tests.daemon.harness import beginning, order

ODD = 0.01
"""The share of events with an unknown activity, and of those followed by a broken record."""


def endless_orders(chance):
    """In time order."""
    due = []
    for case in itertools.count():
        for event in order(case, chance):
            heapq.heappush(due, (event["time"], case, event))
        while due[0][0] < beginning(case).isoformat():
            event = heapq.heappop(due)[-1]
            yield event | {"activity": "mislay"} if chance.random() < ODD else event


class Load:
    def __init__(self, broker, topic, seed, rate):
        self.events, self.broken = [], []
        self._stopping, self._pool = False, ThreadPoolExecutor(1)
        self._sending = self._pool.submit(asyncio.run, self._send(broker, topic, random.Random(seed), rate))

    def close(self):
        """Returns once Kafka holds all of `events` and `broken`."""
        self._stopping = True
        self._pool.shutdown()
        self._sending.result()

    async def _send(self, broker, topic, chance, rate):
        began, deliveries = time.monotonic(), []
        # After a restart it may know of one broker alone, and the next fault may take that one.
        options = {"enable_idempotence": True, "metadata_max_age_ms": 500}
        async with AIOKafkaProducer(bootstrap_servers=broker, **options) as producer:
            for event in endless_orders(chance):
                key, value = event["case"].encode(), json.dumps(event).encode()
                self.events.append(value)
                deliveries.append(await producer.send(topic, value, key))
                if chance.random() < ODD:
                    self.broken.append(value[:-1])
                    deliveries.append(await producer.send(topic, value[:-1], key))
                if len(deliveries) >= rate / 20:
                    await asyncio.gather(*deliveries)
                    deliveries.clear()
                    if self._stopping:
                        return
                    await asyncio.sleep(began + len(self.events) / rate - time.monotonic())
