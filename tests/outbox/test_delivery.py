"""Events on their way from a writer, through its files, to the bridge."""

import contextlib
import random
import shutil

import pytest

from hermes_codex.base.files import write_json
from hermes_codex.base.locks import FileLock
from hermes_codex.base.state_dir import StateDir
from hermes_codex.clients.bridge import courier as courier_module
from hermes_codex.clients.bridge.courier import Courier
from hermes_codex.outbox import spool
from hermes_codex.outbox.writer import OutboxWriter
from tests.support.environment import FIXTURES
from tests.support.fake_collector import FakeCollector
from tests.support.waiting import until


class Reporting:
    def __init__(self, state, stack):
        self.state, self.stack, self.warnings = state, stack, []
        self.bridge = stack.enter_context(FakeCollector())
        self.address = {"INBOUND_REPORT_URL": self.bridge.url, "INBOUND_REPORT_TOKEN": self.bridge.token}

    def courier(self, **environ):
        environ.setdefault("INBOUND_OUTBOX_FILE", str(self.state.root / "none.jsonl"))
        return self.stack.enter_context(contextlib.closing(Courier(self.state, environ, self.warnings.append)))

    def writer(self, courier=None, source="hermes_mcp"):
        writer = OutboxWriter(self.state, source, courier.carry if courier else id, self.warnings.append)
        return self.stack.enter_context(contextlib.closing(writer))

    def files(self):
        return spool.call_files(self.state.outbox)


@pytest.fixture
def reporting(tmp_path, monkeypatch):
    monkeypatch.setattr(courier_module, "FIRST_RETRY", 0.005)
    monkeypatch.setattr(courier_module, "LONGEST_RETRY", 0.02)
    with contextlib.ExitStack() as stack:
        yield Reporting(StateDir(tmp_path / "state"), stack)


def start(writer, message="hi"):
    return writer.start("default", "job", message, 300)


@pytest.mark.parametrize("suffix", ["", "/", "/inbound/events"])
def test_events_arrive_as_they_happen_and_then_the_file_goes(reporting, suffix):
    bridge = reporting.bridge
    courier = reporting.courier(**reporting.address | {"INBOUND_REPORT_URL": bridge.url + suffix})
    report = start(reporting.writer(courier, source="deliver"))
    until(lambda: bridge.phases() == ["started"])
    assert len(reporting.files()) == 1
    report.finish("COMPLETED", reply="done")
    until(lambda: not reporting.files())
    assert [(event["phase"], event["source"]) for event in bridge.attempts] == [
        ("started", "deliver"),
        ("finished", "deliver"),
    ]


def test_a_bridge_started_later_is_found_but_a_stale_address_is_not_used(reporting):
    state, bridge = reporting.state, reporting.bridge
    state.create()
    write_json(state.address_file, {"url": bridge.url})
    state.inbound_token_file.write_bytes(b"\xef\xbb\xbf" + bridge.token.encode() + b"\r\n")
    early = reporting.courier()
    start(reporting.writer(early), "early").finish("FAILED")
    early.close()
    start(reporting.writer(reporting.courier()), "late").finish("FAILED")
    assert bridge.attempts == []
    lock = FileLock(state.lock_file)
    assert lock.acquire()
    reporting.stack.callback(lock.release)
    until(lambda: len(bridge.events) >= 2)
    assert bridge.events[0]["message"] == "late"


@pytest.mark.parametrize("status", [400, 413])
def test_a_refused_event_is_left_for_the_sweep_and_blocks_no_other_call(reporting, status):
    bridge = reporting.bridge
    bridge.status_for = lambda event: status if event.get("reply") == "huge" else 202
    writer = reporting.writer(reporting.courier(**reporting.address))
    start(writer).finish("COMPLETED", reply="huge")
    start(writer).finish("COMPLETED", reply="small")
    until(lambda: len(reporting.files()) == 1)
    assert spool.read_call(reporting.files()[0])[0][-1]["reply"] == "huge"
    assert bridge.events[-1]["reply"] == "small"


def test_a_wrong_token_is_logged_once_and_loses_nothing(reporting):
    start(reporting.writer(reporting.courier(**reporting.address | {"INBOUND_REPORT_TOKEN": "x"}))).finish("FAILED")
    until(lambda: len(reporting.bridge.attempts) > 2)
    (warning,) = reporting.warnings
    assert "INBOUND_REPORT_TOKEN" in warning
    assert len(reporting.files()) == 1


def test_with_no_bridge_the_oldest_ended_calls_make_room(reporting):
    writer = reporting.writer(reporting.courier(INBOUND_MAX_OUTBOX="2"))
    start(writer, "running")
    for number in range(5):
        start(writer, str(number)).finish("COMPLETED")
    until(lambda: len(reporting.files()) == 3 and reporting.warnings)
    assert [spool.read_call(path)[0][0]["message"] for path in reporting.files()] == ["running", "3", "4"]
    assert "INBOUND_MAX_OUTBOX" in reporting.warnings[0]


def test_the_originals_unacknowledged_events_are_delivered_once(reporting, tmp_path):
    sample = FIXTURES / "original/state/mcp"
    events, acknowledged = tmp_path / "old.jsonl", tmp_path / "old.ack"
    shutil.copy(sample / "inbound_outbox.jsonl", events)
    ids = (sample / "inbound_outbox.ack").read_bytes().split()
    acknowledged.write_bytes(b"\xef\xbb\xbf" + b"\r\n".join(ids))
    variables = reporting.address | {"INBOUND_OUTBOX_FILE": str(events), "INBOUND_ACK_FILE": str(acknowledged)}
    for _ in range(2):
        courier = reporting.courier(**variables)
        courier.carry_leftovers()
        until(lambda: len(acknowledged.read_bytes().split()) == 10)
        courier.close()
    assert [event["event_id"] for event in reporting.bridge.events] == ["evt-54393bca21e94552", "evt-71f0d545922e46ab"]


@pytest.mark.parametrize("seed", range(3))
def test_every_call_arrives_in_order_and_ends_once_through_outages_and_deaths(reporting, seed):
    chance, weather, bridge = random.Random(seed), random.Random(seed), reporting.bridge
    bridge.status_for = lambda event: 503 if weather.random() < 0.2 else 202
    expected = {}
    for _ in range(4):
        courier = reporting.courier(**reporting.address)
        writer, running = reporting.writer(courier), {}
        for _ in range(15):
            if not running or chance.random() < 0.4:
                name = str(len(expected))
                running[name], expected[name] = start(writer, name), ["started", "writer_lost"]
            elif chance.random() < 0.4:
                running[name := chance.choice(list(running))].emit("state", step=len(expected[name]))
                expected[name].insert(-1, len(expected[name]))
            else:
                running.pop(name := chance.choice(list(running))).finish("COMPLETED")
                expected[name][-1] = "finished"
        courier.close()
        writer.close()
        for path in chance.sample(reporting.files(), len(reporting.files()) // 2):
            with contextlib.suppress(OSError), path.open("r+b") as file:
                file.seek(0, 2)
                file.write(b'{"phase": "finis')
    reporting.courier(**reporting.address).carry_leftovers()
    until(lambda: not reporting.files())
    arrived = {}
    for event in {event["event_id"]: event for event in bridge.events}.values():
        arrived.setdefault(event["operation_id"], []).append(event)
    assert {
        events[0]["message"]: [event.get("step") or event.get("error_category") or event["phase"] for event in events]
        for events in arrived.values()
    } == expected
