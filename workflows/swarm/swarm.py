"""Minimises the Rosenbrock function with a particle swarm, one iteration for each run of `step`."""

from __future__ import annotations

import json
import random
import sys
import time
from pathlib import Path
from typing import TypedDict

CHECKPOINT = Path("state/swarm.json")
HAS_HUNG = Path("state/has-hung")
PARTICLES, DIMENSIONS = 40, 2
INERTIA, PULL = 0.6, 1.5


class Particle(TypedDict):
    position: list[float]
    velocity: list[float]
    best: list[float]


class Swarm(TypedDict):
    seed: int
    iteration: int
    particles: list[Particle]


def cost(point: list[float]) -> float:
    return sum(100 * (y - x * x) ** 2 + (1 - x) ** 2 for x, y in zip(point, point[1:]))


def leader(swarm: Swarm) -> list[float]:
    return min((particle["best"] for particle in swarm["particles"]), key=cost)


def scatter(seed: int) -> Swarm:
    dice = random.Random(seed)
    points = [[dice.uniform(-2, 2) for _ in range(DIMENSIONS)] for _ in range(PARTICLES)]
    particles = [Particle(position=point, velocity=[0.0] * DIMENSIONS, best=point) for point in points]
    return Swarm(seed=seed, iteration=0, particles=particles)


def advance(swarm: Swarm) -> None:
    # The checkpoint alone decides the step, so doing it again gives the same swarm.
    dice = random.Random(f"{swarm['seed']}/{swarm['iteration']}")
    goal = leader(swarm)
    for particle in swarm["particles"]:
        particle["velocity"] = [
            INERTIA * speed + PULL * dice.random() * (own - here) + PULL * dice.random() * (shared - here)
            for speed, here, own, shared in zip(particle["velocity"], particle["position"], particle["best"], goal)
        ]
        particle["position"] = [here + speed for here, speed in zip(particle["position"], particle["velocity"])]
        particle["best"] = min(particle["best"], particle["position"], key=cost)
    swarm["iteration"] += 1


def save(swarm: Swarm, hang_at: int | None = None) -> None:
    text = json.dumps(swarm)
    if swarm["iteration"] == hang_at and not HAS_HUNG.exists():
        HAS_HUNG.touch()
        CHECKPOINT.write_text(text[: len(text) // 2])
        time.sleep(3600)
    CHECKPOINT.write_text(text)


def main(verb: str, number: str = "0") -> None:
    if verb == "scatter":
        CHECKPOINT.parent.mkdir(exist_ok=True)
        HAS_HUNG.unlink(missing_ok=True)
        save(scatter(int(number)))
        return
    swarm: Swarm = json.loads(CHECKPOINT.read_text())
    if verb == "step":
        advance(swarm)
        save(swarm, hang_at=int(number))
    print(json.dumps({"iteration": swarm["iteration"], "position": leader(swarm), "cost": cost(leader(swarm))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
