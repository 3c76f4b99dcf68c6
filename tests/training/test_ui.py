import re
import socket
import subprocess
import sys
from http.client import HTTPConnection
from types import SimpleNamespace

import psutil
import pytest
from conftest import free_port

from audioanom.training.tracking.ui import HOSTS_VARIABLE, ORIGINS_VARIABLE, allowed_names

SEARCH = "/ajax-api/2.0/mlflow/experiments/search"


@pytest.mark.slow
def test_the_link_works_at_once_and_only_the_servers_own_names_are_let_in(tmp_path):
    host, port = "127.0.0.2", free_port()  # on loopback, and not among MLflow's default names

    def status(name, origin=None):
        headers = {"Host": name, "Origin": origin or f"http://{name}"}
        connection = HTTPConnection(host, port)
        headers["Content-Type"] = "application/json"
        connection.request("POST", SEARCH, '{"max_results": 1}', headers)
        return connection.getresponse().status

    command = [sys.executable, "-m", "audioanom", "ui", "--create", f"--host={host}"]
    with subprocess.Popen([*command, f"--port={port}"], cwd=tmp_path, stdout=subprocess.PIPE) as ui:
        try:
            line = next(line for line in ui.stdout if b"MLflow UI" in line).decode()
            assert re.search("http://(.*?)/", line)[1] == f"{host}:{port}"
            assert status(f"{host}:{port}") == 200
            assert status(f"{socket.gethostname().lower()}:{port}") == 200
            assert status("localhost:8080") == 200  # through a tunnel
            assert status(f"other.example:{port}") == 403
            assert status(f"{host}:{port}", "http://other.example") == 403
        finally:
            ui.terminate()
        assert ui.wait(30) == 0
    with pytest.raises(ConnectionRefusedError):
        status(f"{host}:{port}")


def test_a_server_on_every_address_answers_to_the_machines_names_and_the_users(monkeypatch):
    interface = SimpleNamespace(family=socket.AF_INET, address="10.1.2.3")
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: {"ib0": [interface]})
    monkeypatch.setattr(socket, "gethostname", lambda: "Login01.cluster")
    monkeypatch.setattr(socket, "getfqdn", lambda: "login01.cluster.example")
    monkeypatch.setenv(HOSTS_VARIABLE, "mlflow:5000, *.lab.example")
    monkeypatch.setenv(ORIGINS_VARIABLE, "https://proxy.example")
    lists = {key: set(text.split(",")) for key, text in allowed_names("0.0.0.0", 5000).items()}
    names = "0.0.0.0", "10.1.2.3", "login01", "login01.cluster", "login01.cluster.example", "mlflow"
    assert lists[HOSTS_VARIABLE] >= {"*.lab.example", *(f"{name}:5000" for name in names)}
    assert lists[ORIGINS_VARIABLE] == {"https://proxy.example"} | {
        f"http://{name}:5000" for name in names
    }
    assert "login01" not in str(allowed_names("127.0.0.1", 5000))


def test_an_empty_host_does_not_mean_every_address(fails):
    assert "--host is empty" in fails("ui", "--create", "--host", "")
