import pytest

from hermes_codex.base.errors import SetupError
from hermes_codex.clients.hermes.a2a import A2aClient
from hermes_codex.clients.hermes.settings import HermesSettings
from hermes_codex.clients.hermes.via_gateway import poll_delay


def test_the_defaults_are_the_originals():
    settings = HermesSettings({"HERMES_A2A_URL": " ", "HERMES_TASK_TIMEOUT": ""})
    assert settings.profiles == {"default": "http://127.0.0.1:9900", "web-dev": "http://127.0.0.1:9901"}
    assert (settings.task_timeout, settings.poll_interval, settings.http_timeout) == (300, 1, 10)


def test_the_more_specific_variable_wins():
    environ = {"HERMES_A2A_URL": "cli:a", "HERMES_DEFAULT_URL": "cli:b\r", "HERMES_WEB_DEV_URL": "cli:c"}
    assert HermesSettings(environ).profiles == {"default": "cli:b", "web-dev": "cli:c"}
    assert HermesSettings(environ | {"HERMES_PROFILE_URLS": '{"ops": "cli:"}'}).profiles == {"ops": "cli:"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("HERMES_PROFILE_URLS", value) for value in ("{", "[]", "{}", '{"a": 1}')),
        *(("HERMES_TASK_TIMEOUT", value) for value in ("soon", "0", "-1", "nan", "inf")),
        *(("HERMES_OVERTIME", value) for value in ("off", "-1", "nan")),
        ("HERMES_A2A_URL", "127.0.0.1:9900"),
    ],
)
def test_a_bad_value_names_its_variable(name, value):
    with pytest.raises(SetupError, match=name):
        HermesSettings({name: value})


def test_one_gateway_has_one_identity():
    urls = ("http://localhost:9900", "http://127.0.0.1:9900/", "http://[::1]:9900", "http://127.0.0.1:9901")
    assert [A2aClient(url, "", 1).identity[-14:] for url in urls] == ["127.0.0.1:9900"] * 3 + ["127.0.0.1:9901"]


def test_a_password_in_a_url_is_refused_without_being_shown():
    with pytest.raises(SetupError, match="HERMES_A2A_TOKEN") as refusal:
        A2aClient("http://me:hunter2@127.0.0.1:9900", "", 1)
    assert "hunter2" not in str(refusal.value)


def test_polling_starts_fast_and_uses_under_half_the_rate_limit():
    polls = [0]
    while polls[-1] < 600:
        polls.append(polls[-1] + poll_delay(polls[-1], 1))
    assert next(moment for moment in polls if moment >= 0.3) < 0.36
    assert max(sum(start <= moment < start + 60 for moment in polls) for start in polls) < 30
