"""Address selection for --classroom. Adapters are mocked; no non-loopback socket is opened."""

import os
from types import SimpleNamespace

import ifaddr
import pytest

from ptrgen import InputError
from ptrgen.cli import serve
from ptrgen.cli.lan_addresses import list_private_addresses
from ptrgen.server.config import CONFIG_ENV_VAR, ServerConfig


@pytest.fixture
def set_adapters(monkeypatch):
    def mock_adapters(**addresses):
        adapters = [
            SimpleNamespace(
                nice_name=name, ips=[SimpleNamespace(ip=ip), SimpleNamespace(ip=("::1", 0, 0))]
            )
            for name, ip in addresses.items()
        ]
        monkeypatch.setattr(ifaddr, "get_adapters", lambda: adapters)

    return mock_adapters


@pytest.fixture
def launch_app(monkeypatch):
    def launch_without_exec(**options):
        def mock_execv(_, command):
            raise SystemExit(command)

        monkeypatch.setattr(os, "environ", dict(os.environ))
        monkeypatch.setattr(os, "execv", mock_execv)
        monkeypatch.setattr(serve, "_find_free_port", lambda _, ports: ports[0])
        with pytest.raises(SystemExit) as exit_info:
            serve.launch_app(**options)
        return exit_info.value.code, ServerConfig.model_validate_json(os.environ[CONFIG_ENV_VAR])

    return launch_without_exec


def test_address_list_ranks_lan_first_and_excludes_public(set_adapters):
    set_adapters(lo="127.0.0.1", docker0="192.168.9.1", eth0="203.0.113.5", wlan0="10.1.2.3")
    assert list_private_addresses() == ["10.1.2.3", "192.168.9.1"]
    set_adapters(lo="127.0.0.1", eth0="203.0.113.5")
    with pytest.raises(InputError, match=r"no private network \(its addresses: 203.0.113.5\)"):
        list_private_addresses()


def test_classroom_binds_only_lan_address_and_prints_url(set_adapters, launch_app, capsys):
    set_adapters(wlan0="10.1.2.3")
    command, config = launch_app(classroom=True)
    assert {"--server.address=10.1.2.3", "--server.allowedHosts=10.1.2.3"} <= set(command)
    assert (config.class_url, config.allow_uploads) == ("http://10.1.2.3:8501", False)
    assert config.teacher_key not in " ".join(command)  # other users can read a command line
    stdout = capsys.readouterr().out
    assert f"http://10.1.2.3:8501/?key={config.teacher_key}" in stdout and "█" in stdout


def test_url_option_sets_allowed_host_and_base_path(launch_app):
    command, config = launch_app(classroom=True, host="127.0.0.1", url="https://example.org/nlp/")
    assert {"--server.allowedHosts=example.org", "--server.baseUrlPath=/nlp"} <= set(command)
    assert config.class_url == "https://example.org/nlp"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"host": "127.0.0.1"}, "require --classroom"),
        ({"classroom": True, "host": "127.0.0.1", "url": "example.org"}, "must look like"),
    ],
)
def test_invalid_classroom_options_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        serve.launch_app(**options)
