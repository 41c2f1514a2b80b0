import json
import logging

import pytest

from hermes_codex.base.errors import SetupError
from hermes_codex.bridge.tracing.tracer import read_traceparent
from tests.support.caller import answer_of, envelope, hermes_message
from tests.support.waiting import until

TRACE, PARENT = "ab" * 16, "cd" * 8


def traced_send(bridge, text, flags="01"):
    headers = {"A2A-Version": "1.0", "traceparent": f"00-{TRACE}-{PARENT}-{flags}"}
    return bridge.http("POST", "/", envelope("SendMessage", {"message": hermes_message(text)}), headers=headers)


def spans_in(bodies):
    return {span["name"]: span for body in bodies for span in body["resourceSpans"][0]["scopeSpans"][0]["spans"]}


def test_spans_continue_the_callers_trace_and_hold_no_text(machine, receiver):
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"{receiver.url}/", "OTEL_EXPORTER_OTLP_HEADERS": "x-key=a%20b"}
    bridge = machine.bridge("--tracing", env=env)
    traced_send(bridge, "@@show private => private => 3\n@@say private")
    until(lambda: len(spans_in(one.body for one in receiver.received)) == 5)
    spans = spans_in(one.body for one in receiver.received)

    names = {PARENT: "caller"} | {span["spanId"]: name for name, span in spans.items()}
    parents = {name: names[span["parentSpanId"]] for name, span in spans.items()}
    assert parents == {
        "SendMessage": "caller",
        "task": "SendMessage",
        "queued": "task",
        "run": "task",
        "command": "run",
    }
    assert {span["traceId"] for span in spans.values()} == {TRACE} and "private" not in str(spans)
    assert spans["command"]["attributes"] == [{"key": "process.exit.code", "value": {"intValue": "3"}}]
    assert (spans["command"]["status"]["code"], spans["task"]["status"]) == (2, {})
    assert (receiver.received[0].path, receiver.received[0].headers["x-key"]) == ("/v1/traces", "a b")


def test_with_no_collector_spans_go_to_the_log_unless_the_caller_is_not_sampling(machine, caplog):
    caplog.set_level(logging.INFO, "hermes_codex")
    bridge = machine.bridge("--tracing")
    traced_send(bridge, "hi", flags="00")
    bridge.rpc("GetTask", {"id": "nope"}, "1.0")
    bridge.stop()

    spans = spans_in(json.loads(line[7:]) for line in caplog.messages if line.startswith("Spans: "))
    assert {name: span["status"] for name, span in spans.items()} == {"GetTask": {"code": 2, "message": "NotFound"}}


def test_a_failing_collector_costs_no_task_and_is_reported_once(machine, receiver, caplog):
    receiver.status = 500
    bridge = machine.bridge("--tracing", env={"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": receiver.url})
    bridge.result("ListTasks", {})

    assert answer_of(bridge.send("hi")) == "ok"
    receiver.nth(2)
    assert caplog.text.count("Spans are being dropped") == 1


def test_a_collector_that_is_no_url_stops_the_start(machine):
    with pytest.raises(SetupError, match="OTEL_EXPORTER_OTLP_ENDPOINT"):
        machine.bridge("--tracing", env={"OTEL_EXPORTER_OTLP_ENDPOINT": "localhost:4317"})


@pytest.mark.parametrize(
    "header",
    [
        "",
        f"ff-{TRACE}-{PARENT}-01",
        f"00-{'0' * 32}-{PARENT}-01",
        f"00-{TRACE}-{'0' * 16}-01",
        f"00-{TRACE}-{PARENT}-01-x",
    ],
)
def test_an_invalid_traceparent_is_ignored(header):
    assert read_traceparent(header) is None


def test_metrics_are_prometheus_text_only_when_asked(bridge):
    bridge.send("hi")
    scraped = bridge.http("GET", "/metrics", headers={"Accept": "application/openmetrics-text,text/plain;q=0.5"})
    samples = dict(line.split() for line in scraped.raw.decode().splitlines() if not line.startswith("#"))

    assert scraped.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert samples['hermes_codex_tasks{direction="outbound",state="completed"}'] == "1"
    assert samples['hermes_codex_tasks{direction="outbound",state="failed"}'] == "0"
    assert bridge.http("GET", "/metrics?format=prometheus").raw.startswith(b"# HELP")
    assert (
        bridge.http("GET", "/metrics", headers={"Accept": "application/json, text/plain"}).body["tasks"]["total"] == 1
    )
