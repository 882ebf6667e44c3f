"""A batch of graphs, an encoder that needs their nodes numbered from 0, and the repair for when they are not."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Callable, TypedDict

BATCH = Path("state/batch.json")


class Graph(TypedDict):
    name: str
    nodes: list[int]
    edges: list[list[int]]


# Fragments that were cut from larger graphs, and kept the ids that they had there.
SOURCE = [
    Graph(name="ring", nodes=[3, 8, 21, 34], edges=[[3, 8], [8, 21], [21, 34], [34, 3]]),
    Graph(name="star", nodes=[40, 2, 17, 90], edges=[[17, 40], [17, 2], [17, 90]]),
    Graph(name="pair", nodes=[0, 1], edges=[[0, 1]]),
]


def load() -> list[Graph]:
    batch: list[Graph] = json.loads(BATCH.read_text())
    return batch


def collect() -> None:
    BATCH.parent.mkdir(exist_ok=True)
    BATCH.write_text(json.dumps(SOURCE))


def degrees(graph: Graph) -> list[int]:
    counts = [0] * len(graph["nodes"])
    for node in (node for edge in graph["edges"] for node in edge):
        if node >= len(counts):
            sys.exit(f"node {node} is out of range for a graph of {len(counts)} nodes")
        counts[node] += 1
    return counts


def encode() -> None:
    print(json.dumps({graph["name"]: degrees(graph) for graph in load()}))


def reindex() -> None:
    batch = load()
    for graph in batch:
        place = {node: index for index, node in enumerate(graph["nodes"])}
        graph["edges"] = [[place[node] for node in edge] for edge in graph["edges"]]
        graph["nodes"] = list(place.values())
    BATCH.write_text(json.dumps(batch))


def validate() -> None:
    """Maps the new ids back to the old, so that it does not rely on the code that it checks."""
    batch = load()
    if [graph["name"] for graph in batch] != [graph["name"] for graph in SOURCE]:
        sys.exit("the batch no longer holds the same graphs")
    for graph, source in zip(batch, SOURCE):
        if graph["nodes"] != list(range(len(source["nodes"]))):
            sys.exit(f"{graph['name']} is not numbered from 0 without gaps")
        if [[source["nodes"][node] for node in edge] for edge in graph["edges"]] != source["edges"]:
            sys.exit(f"{graph['name']} no longer has the same edges")
    print(f"{len(batch)} graphs are compact, with their edges intact")


if __name__ == "__main__":
    verbs: list[Callable[[], None]] = [collect, encode, reindex, validate]
    {verb.__name__: verb for verb in verbs}[sys.argv[1]]()
