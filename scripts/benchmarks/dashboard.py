"""How long the dashboard's lists take on a long history, and how soon an event reaches an open page.

Run it with: python scripts/benchmarks/dashboard.py
"""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from hermes_codex.core.task import conversation_key
from hermes_codex.store.index import Index
from scripts.benchmarks.history import OLDEST_WORKSPACE, YEAR, fill
from tests.support.fake_gateway import FakeGateway
from tests.support.machine import Machine
from tests.support.mcp_process import McpProcess

Await = Callable[[Callable[[dict[str, Any]], object]], float]


def measure(tasks: int = 100_000, rounds: int = 5, events: int = 20) -> dict[str, Any]:
    """Milliseconds. One new bridge is asked for each list in turn, starting with the two that the page opens with.

    `first` is the first answer, `later` the median of the rest, and `ratio` is `first` over parsing the index once.
    """
    with tempfile.TemporaryDirectory() as folder, Machine(folder) as machine:
        fill(machine.state, tasks)
        parsing = _make_transcripts(machine)
        bridge = machine.bridge_process("--max-tasks", 2 * tasks)
        time.sleep(2)  # a new bridge begins by checking its index, which is no part of a list
        lists = {name: _time_list(bridge, path, rounds) for name, path in _lists(tasks).items()}
        with _open_stream(bridge) as arrival:
            delays = {
                "codex_event_ms": _spread(_codex_delays(machine, bridge, arrival, events)),
                "reverse_call_ms": _spread(_reverse_delays(machine, arrival, events)),
            }
    for figures in lists.values():
        figures["ratio"] = round(figures["first"] / parsing, 2)
    return {"tasks": tasks, "parse_index_ms": round(parsing), "lists_ms": lists} | delays


def _lists(tasks: int) -> dict[str, str]:
    listing, long_ago = "conversations?", int(time.time() - 0.9 * YEAR)
    return {
        "overview": "overview",
        "conversations": listing,
        "last_page": f"{listing}before={min(tasks, 400)}",
        "noise": f"{listing}noise=1",
        "failed": f"{listing}state=failed",
        "last_page_of_a_filter": f"{listing}state=completed&before={min(tasks, 400)}",
        "no_match": f"{listing}state=failed&direction=inbound",
        "oldest_workspace": f"{listing}workspace={OLDEST_WORKSPACE}",
        "one_old_day": f"{listing}since={long_ago}&until={long_ago + 86_400}",
        "transcript_gone": f"{listing}gone=1",
        "longest_conversation": f"conversations/{conversation_key('', 'ctx-topic-0')}",
        "search_first_page": "search?q=parser",
        "what_needs_you": "needs",
        "usage": "/usage",
        "usage_of_all_tasks": "/usage?days=400&limit=100",
        "unseen_failures": "/failures",
    }


def _make_transcripts(machine: Machine) -> float:
    """One for each thread, so that the filter for missing ones finds none. Gives the time to parse every row."""
    start = time.perf_counter()
    threads = {row["session_id"] for row in Index(machine.state.root / "index").rows()} - {""}
    parsing = 1000 * (time.perf_counter() - start)
    for number, thread in enumerate(threads):
        day = machine.codex_home / "sessions" / "2026" / f"{number % 12 + 1:02d}" / f"{number // 12 % 28 + 1:02d}"
        day.mkdir(parents=True, exist_ok=True)
        (day / f"rollout-2026-01-01T00-00-00-{thread}.jsonl").touch()
    return parsing


def _time_list(bridge: Any, path: str, rounds: int) -> dict[str, float]:
    times = []
    for _ in range(1 + rounds):
        start = time.perf_counter()
        bridge.get(urljoin("/ui/api/", path))
        times.append(1000 * (time.perf_counter() - start))
    return {"first": round(times[0]), "later": round(statistics.median(times[1:]))}


@contextlib.contextmanager
def _open_stream(bridge: Any) -> Iterator[Await]:
    """Gives a function that waits for a certain message, and tells when it came."""
    with contextlib.closing(http.client.HTTPConnection(*bridge.address, timeout=30)) as connection:
        connection.request("GET", "/ui/api/changes", headers={"Authorization": f"Bearer {bridge.token}"})
        messages = (json.loads(line[5:]) for line in connection.getresponse() if line.startswith(b"data:"))

        def arrival(matches: Callable[[dict[str, Any]], object]) -> float:
            next(filter(matches, messages))
            return time.perf_counter()

        arrival(lambda message: message["type"] == "hello")
        yield arrival


def _codex_delays(machine: Machine, bridge: Any, arrival: Await, events: int) -> Iterator[float]:
    """From letting the stand-in Codex print, which it notices within 10 ms, after a silence."""
    bridge.submit("\n".join(f"@@hold gate{number}\n@@think step" for number in range(events)))
    arrival(lambda message: message.get("events"))
    for number in range(events):
        time.sleep(2 + os.urandom(1)[0] / 2560)  # by then the bridge looks at the run's output least often
        start = time.perf_counter()
        machine.open_gate(f"gate{number}")
        yield arrival(lambda message: any(event["text"] == "step" for event in message.get("events", ()))) - start


def _reverse_delays(machine: Machine, arrival: Await, calls: int) -> Iterator[float]:
    """From writing the tool call to a real MCP server."""
    with FakeGateway() as gateway, McpProcess(machine.env | {"HERMES_A2A_URL": gateway.url}) as server:
        server.initialize()
        server.call("The first call loads the tool.")
        for number in range(calls):
            start, text = time.perf_counter(), f"Question {number}"
            request = server.start_call(text)
            yield arrival(lambda message, text=text: message.get("call", {}).get("title") == text) - start  # type: ignore[misc]
            server.result_of(request)


def _spread(seconds: Iterator[float]) -> dict[str, float]:
    samples = [1000 * sample for sample in seconds]
    return {"median": round(statistics.median(samples), 1), "worst": round(max(samples), 1)}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
