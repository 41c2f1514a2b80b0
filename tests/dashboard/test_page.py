import re

from hermes_codex.base.words import Note, parts_of
from hermes_codex.core.sentences import SENTENCES
from hermes_codex.core.verbs import help_text
from hermes_codex.web.auth import Auth
from hermes_codex.web.dashboard.page import MEDIA_TYPES, STATIC
from hermes_codex.web.dashboard.routes import dashboard_routes


def test_the_page_is_open_and_carries_a_strict_policy(bridge):
    reply = bridge.http("GET", "/ui?token=anything", token="")
    policy = reply.headers["Content-Security-Policy"]
    assert (reply.status, reply.headers["Content-Type"]) == (200, "text/html; charset=utf-8")
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert set(re.findall(r'"/ui/static/([^"]+)"', reply.raw.decode())) >= {"main.js", "base.css"}


def test_every_static_file_is_served_with_its_type(bridge):
    assert {path.suffix for path in STATIC.iterdir()} <= MEDIA_TYPES.keys()
    for name, media_type in {"main.js": "text/javascript", "base.css": "text/css", "logo.svg": "image/svg+xml"}.items():
        reply = bridge.http("GET", f"/ui/static/{name}", token="")
        assert (reply.raw, reply.headers.get_content_type()) == ((STATIC / name).read_bytes(), media_type)


def test_the_bare_address_leads_to_the_page(bridge):
    reply = bridge.http("GET", "/", token="")
    assert (reply.status, reply.headers["Location"]) == (302, "/ui")


def test_no_other_file_is_served(bridge):
    for name in ("..%2Fpage.py", "..%5Cpage.py", "missing.js"):
        assert bridge.http("GET", f"/ui/static/{name}").status == 404


def test_every_route_with_data_needs_a_credential(bridge):
    routes = dashboard_routes(bridge.inside, Auth(bridge.inside.settings))
    statuses = {one.path: bridge.http(one.method, one.path.replace("{}", "x"), token="").status for one in routes}
    assert {path for path, status in statuses.items() if status != 401} == {"/", "/ui", "/ui/static/{}"}


def test_each_of_the_bridges_sentences_has_chinese():
    tables = "".join(path.read_text("utf-8") for path in STATIC.glob("zh-*sentences.js"))
    entries = re.findall(r'^  (\w+):\s+"(.*)",$', tables, re.MULTILINE)
    assert {code for code, _ in entries} == SENTENCES.keys()
    for code, chinese in entries:
        assert set(re.findall(r"{#?(\w+)}", chinese)) <= set(re.findall(r"{(\w+)}", SENTENCES[code])), code


def test_each_line_of_the_help_has_chinese():
    codes = re.findall(r"^  (\w+):", (STATIC / "zh-help.js").read_text("utf-8"), re.MULTILINE)
    assert codes == [part.code for part in parts_of(help_text()) if isinstance(part, Note)]
