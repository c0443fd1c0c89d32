"""Each fault proves that it struck, and leaves two workers committing."""

import os
import signal
from functools import partial

from monitord.daemon.kafka.topics import CHANGELOG
from tests.daemon.harness import PATIENCE, until
from tests.faults.launcher import STEPS


def kill(step, rig, chance):
    worker = chance.choice(rig.workers)
    rig.strike(worker, step, signal.SIGKILL)
    assert worker.process.wait(PATIENCE) == -signal.SIGKILL
    rig.add_worker()


def freeze(rig, chance):
    """It wakes up about to commit work that another worker has done since."""
    worker = chance.choice(rig.workers)
    rig.strike(worker, chance.choice(["processed", "all_sent"]), signal.SIGSTOP)
    assert os.WIFSTOPPED(os.waitpid(worker.process.pid, os.WUNTRACED)[1])
    rig.settle()
    assignments = len(worker.said("assigned"))
    worker.process.send_signal(signal.SIGCONT)
    until(lambda: len(worker.said("assigned")) > assignments)
    rig.workers.append(worker)


def join_and_leave(rig, chance):
    rig.add_worker()
    rig.settle()
    rig.workers.pop(chance.randrange(3)).stop(chance.choice([signal.SIGTERM, signal.SIGINT]))


def restart_broker(rig, chance):
    pid = rig.broker_pid()
    if chance.random() < 0.5:
        os.kill(pid, signal.SIGKILL)
    rig.broker("stop")
    rig.broker("start")
    assert rig.broker_pid() != pid


def cut_connections(rig, chance):
    lost, rig.proxy.losing_replies = rig.proxy.lost_replies, True
    until(lambda: rig.proxy.lost_replies > lost + 8)
    assert rig.proxy.cut(seconds=chance.uniform(0.1, 3))


def fail_sends(rig, chance):
    """One topic refuses what the others take."""

    def refusals():
        return sum(worker.log.read_text().count("MessageSizeTooLarge") for worker in rig.workers)

    topic, config = chance.choice([("estimates", {}), ("changelog", CHANGELOG)])
    before = refusals()
    rig.configure(topic, config | {"max.message.bytes": "100"})
    until(lambda: refusals() > before)
    rig.configure(topic, config)


FAULTS = {f"kill_when_{step}": partial(kill, step) for step in STEPS} | {
    fault.__name__: fault for fault in (freeze, join_and_leave, restart_broker, cut_connections, fail_sends)
}


def inflict(rig, chance, count):
    """Yields each fault's name once the workers are over it. Every kind comes once before any comes again."""
    names = []
    for _ in range(count):
        names = names or chance.sample(sorted(FAULTS), len(FAULTS))
        FAULTS[name := names.pop()](rig, chance)
        rig.settle()
        yield name
