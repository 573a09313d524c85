"""Draws a scenario from a seed, among what docs/reference/support.md allows."""

import random

from soaks.scenario import Fault, Kill, Scenario, Submit

# Queue, pool and worker, and how many of 2,000 scenarios have them. Those that cost more CPU time are rarer.
MIX = {
    ("embedded", "local", "ours"): 440,
    ("amqp", "local", "ours"): 290,
    ("amqp", "local", "plain"): 50,
    ("amqp", "local", "celery"): 40,
    ("amqp", "hosts", "ours"): 30,
    ("amqp", "hosts", "plain"): 6,
    ("amqp", "hosts", "celery"): 4,
    ("amqp", "external", "ours"): 70,
    ("amqp", "ec2", "ours"): 10,
    ("amqp", "ec2-user-data", "ours"): 6,
    ("amqp", "kubernetes", "ours"): 12,
    ("http", "local", "ours"): 120,
    ("http", "hosts", "ours"): 8,
    ("http", "external", "ours"): 24,
    ("redis", "local", "ours"): 360,
    ("redis", "local", "plain"): 220,
    ("redis", "local", "celery"): 24,
    ("redis", "hosts", "ours"): 24,
    ("redis", "hosts", "plain"): 16,
    ("redis", "external", "celery"): 6,
    ("redis", "ec2", "ours"): 6,
    ("command", "local", "plain"): 110,
    ("command", "local", "rq"): 20,
    ("command", "local", "sidekiq"): 20,
    ("command", "hosts", "plain"): 8,
    ("sqs", "local", "ours"): 30,
    ("sqs", "local", "celery"): 4,
    ("slurm", "external", "ours"): 12,
    ("slurm", "local", "ours"): 14,
    ("torque", "local", "ours"): 16,
}
# So that the shortest soak has the main kinds of kill: the first scenarios' kinds, and a kill and a fault of each.
OPENING = [
    (("embedded", "local", "ours"), "disk", "KILL"),
    (("embedded", "local", "ours"), "driver", "PAUSE"),
    (("redis", "local", "ours"), "proxy", "PARTITION"),
    (("amqp", "local", "ours"), "broker", "RECLAIM"),
    (("amqp", "local", "celery"), "controller", "KILL"),
]
NETWORK = ["PARTITION", "SLOW", "BROKER_DOWN"]
BATCH = ["slurm", "torque"]
VICTIMS = ["oldest", "newest", "random", "busiest"]


def possible_faults(queue: str, pool: str, worker: str) -> list[str]:
    if pool == "external":
        return ["FAULT"] + ["KILL", "KILL", "KILL_CONTROLLER"] * (queue not in BATCH)
    signals, instructs = pool != "ec2-user-data", pool != "kubernetes"
    return (
        ["KILL", "KILL", "KILL_CONTROLLER", "NO_CAPACITY", "METRICS_DOWN", "FAULT"]
        + ["RECLAIM", "PAUSE"] * signals
        + NETWORK * (instructs and queue in ("amqp", "http", "redis", "command"))
        + ["KILL_JOB"] * (signals and instructs and queue not in BATCH and worker != "sidekiq")
    )


def kill_weights(queue: str, pool: str, faults: list[Fault]) -> dict[str, float]:
    return {
        "driver": 3,
        "killrun": 1,
        "controller": 2 * (pool != "external"),
        "worker": 2 * (queue not in BATCH or pool == "local"),
        "proxy": 4 * any(fault.kind in NETWORK for fault in faults),
        "producer": 2 * (queue == "http"),
        # RabbitMQ takes ten CPU seconds to start again.
        "broker": {"amqp": 0.25, "http": 0.25, "redis": 2, "command": 1}.get(queue, 0),
        "disk": 0.6 * (pool == "local"),
    }


def draw(seed: int, number: int) -> Scenario:
    rng = random.Random(f"{seed}/{number}")

    def between(low: float, high: float) -> float:
        return round(rng.uniform(low, high), 3)

    opening = OPENING[number] if number < len(OPENING) else None
    queue, pool, worker = opening[0] if opening else rng.choices(list(MIX), list(MIX.values()))[0]
    is_slow = worker in ("celery", "rq", "sidekiq") or queue in BATCH or pool == "kubernetes"
    span, longest, most = (4, 1.5, 4) if is_slow else (2, 0.8, 6)
    submits = [Submit(between(0, span), rng.randint(1, most), between(0, longest)) for _ in range(rng.randint(1, 3))]
    submits.append(Submit(0, rng.randint(1, most), between(longest / 2, longest)))

    kinds = rng.choices(possible_faults(queue, pool, worker), k=1 if opening else rng.randint(1, 4))
    faults = [
        Fault(kind, between(0, span), rng.randint(1, 2), between(0.1, rng.choice([0.5, 3])), rng.choice(VICTIMS))
        for kind in ([opening[2]] if opening else kinds)
    ]
    weights = kill_weights(queue, pool, faults)
    targets = rng.choices(list(weights), list(weights.values()), k=rng.choice([0, 1, 1, 2, 2, 3]))
    kills = [
        Kill(target, -between(0, 0.4) if rng.random() < 0.15 else between(0, span), between(0, 1.5), rng.random())
        for target in targets
    ]
    return Scenario(
        number,
        rng.randrange(10**6),
        queue,
        pool,
        worker,
        # The timers of other people's workers and of clusters do not follow it.
        speed=1 if is_slow or worker != "ours" else rng.choice([1, 10, 100]),
        workers=rng.randint(1, 2 if is_slow or pool != "local" else 4),
        slots=rng.randint(1, 2) if worker in ("ours", "celery") and queue not in BATCH else 1,
        submits=tuple(submits),
        faults=tuple(faults),
        kills=(Kill(opening[1], 0.2, 0.5, 0),) if opening else tuple(kills),
    )
