"""TLS and card signing, with keys that the openssl program makes."""

import asyncio
import contextlib
import json
import socket
import ssl

import httpx
import pytest
from a2a.client import A2ACardResolver

from hermes_codex.base.errors import SetupError
from hermes_codex.web.http import server
from tests.real.a2a_clients.openssl import openssl, rsa_key
from tests.real.a2a_clients.python_v1 import verifies
from tests.support.caller import answer_of, envelope, hermes_message
from tests.support.protocol import Receiver, running_sidecar, with_webhook
from tests.support.waiting import PATIENCE, until

CARD = "/.well-known/agent-card.json"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    files = folder / "cert.pem", folder / "key.pem"
    names = ("-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost")
    openssl("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", 2, *names, "-out", files[0], "-keyout", files[1])
    return files


def test_the_sidecar_serves_https_while_another_caller_stalls_its_handshake(machine, bridge, certificate):
    with running_sidecar(machine, "--tls-cert", certificate[0], "--tls-key", certificate[1]) as sidecar:
        sidecar.server.handshake_timeout = 10 * PATIENCE
        url, trust = sidecar.url.replace("127.0.0.1", "localhost"), ssl.create_default_context(cafile=certificate[0])
        headers = {"Authorization": f"Bearer {sidecar.token}"}
        with (
            socket.create_connection(sidecar.address),
            httpx.Client(base_url=url, verify=trust, headers=headers, trust_env=False, timeout=PATIENCE) as http,
        ):
            sent = http.post("/a2a/message:send", json={"message": hermes_message("@@sleep 2.2\n@@say secure")})
            streamed = http.post("/a2a/message:stream", json={"message": hermes_message("hi")})

            assert http.get(CARD).json()["url"] == url and url.startswith("https://")
            assert answer_of(sent.json()["task"]) == "secure" and "TASK_STATE_COMPLETED" in streamed.text


def test_a_key_that_is_not_the_certificates_stops_the_start(machine, certificate):
    rsa_key(machine.root / "other.pem")
    flags = ("--tls-cert", certificate[0], "--tls-key", machine.root / "other.pem")

    with pytest.raises(SetupError, match="its own key"), running_sidecar(machine, *flags):
        pass


def test_an_https_webhook_is_delivered_only_under_the_name_on_its_certificate(
    machine, certificate, monkeypatch, caplog
):
    caplog.set_level("INFO", "hermes_codex")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(*certificate)
    bridge = machine.bridge("--push-allow", "127.0.0.1")
    with Receiver() as receiver:
        accept = receiver.get_request
        receiver.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("", 0))
        for host in ("127.0.0.1", "localhost"):
            bridge.result("SendMessage", with_webhook("hi", url=f"https://{host}:{receiver.server_port}/{host}"))
        receiver.nth(1)
        until(lambda: "certificate verify failed" in caplog.text)

    assert [one.path for one in receiver.received] == ["/localhost"]


def test_a_signed_card_names_our_address_whatever_the_host_header_and_verifies_with_no_auth(machine):
    public_key = rsa_key(machine.root / "card.pem")

    async def resolve(url):
        async with httpx.AsyncClient(headers={"Host": "localhost:1"}, trust_env=False) as http:
            return await A2ACardResolver(http, url).get_agent_card()

    with running_sidecar(machine, "--no-auth", "--sign-key", machine.root / "card.pem") as sidecar:
        card = asyncio.run(resolve(sidecar.url))

    assert card.supported_interfaces[0].url == sidecar.url and verifies(card, public_key)


@pytest.mark.parametrize(
    ("making", "reason"),
    [
        (("RSA", "-pkeyopt", "rsa_keygen_bits:1024"), "fewer than 2,048 bits"),
        (("RSA", "-aes128", "-pass", "pass:secret"), "without a passphrase"),
        (("EC", "-pkeyopt", "ec_paramgen_curve:P-256"), "as an RSA private key"),
    ],
)
def test_a_key_that_cannot_make_rs256_stops_the_start(machine, making, reason):
    openssl("genpkey", "-algorithm", *making, "-out", machine.root / "card.pem")
    done = machine.run("sidecar", "--port", "0", "--sign-key", machine.root / "card.pem")

    assert done.returncode == 2 and reason in done.stderr


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_polite_tls_hang_up_is_noticed_so_that_a_retry_can_join(machine, bridge, certificate, monkeypatch, version):
    monkeypatch.setattr(server, "KEEP_ALIVE", 10 * PATIENCE)  # or a failed write would give the hang-up away
    trust = ssl.create_default_context(cafile=certificate[0])
    trust.maximum_version = version
    with running_sidecar(machine, "--tls-cert", certificate[0], "--tls-key", certificate[1]) as sidecar:
        body = json.dumps(envelope("SendMessage", {"message": hermes_message("@@hold tls", "shop")})).encode()
        with trust.wrap_socket(sidecar.connect(), server_hostname="localhost") as line:
            line.sendall(sidecar.head(f"Content-Length: {len(body)}") + body)
            machine.await_start("@@hold tls")
            ticket = bridge.inside.ledger.ticket(bridge.listed()[0]["id"])
            assert not ticket.is_abandoned()
            line.setblocking(False)
            with contextlib.suppress(ssl.SSLWantReadError):
                line.unwrap()  # says goodbye first, as curl and Go do

        until(ticket.is_abandoned, "the hang-up to be noticed")
