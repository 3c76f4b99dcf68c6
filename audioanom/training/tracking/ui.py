"""Running MLflow's server on the store."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException

import psutil

from audioanom.errors import AudioanomError, require_between
from audioanom.training.tracking.store import Store

HOSTS_VARIABLE = "MLFLOW_SERVER_ALLOWED_HOSTS"
ORIGINS_VARIABLE = "MLFLOW_SERVER_CORS_ALLOWED_ORIGINS"
LOOPBACK = ("localhost", "127.0.0.1", "::1")
EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # and where such a server is sure to answer
# On any port, for a tunnel or a container. MLflow reads these as globs, where [[] is a bracket.
LOOPBACK_HOSTS = ("localhost", "localhost:*", "127.0.0.1", "127.0.0.1:*", "[::1]", "[[]::1]:*")
HTTP_PORT = 80


def serve_ui(host: str, port: int, create: bool) -> None:
    """Until SIGINT or SIGTERM. The link is printed once it works."""
    store = Store()
    if store.uri.startswith(("http:", "https:")):
        print(f"MLFLOW_TRACKING_URI names a server, which has its own UI: {store}")
        return
    if store.database and not (create or store.database.is_file()):
        raise AudioanomError(f"no runs at {store}: start the UI where you ran fit, or add --create")
    _require_free(host, port)
    page = f"#/experiments/{store.open()[1]}/runs?workflowType=machine_learning"
    link = f"http://{_authority(socket.gethostname() if host in EVERY_ADDRESS else host, port)}"
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": store.uri,  # not an argument, where `ps` would show a password
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # with one worker, saves 2.7 GB
        **allowed_names(host, port),
    }
    command = [sys.executable, "-m", "mlflow", "server", "--host", host, "--port", str(port)]
    command += ["--workers", "1", "--no-serve-artifacts", "--uvicorn-opts=--log-level=warning"]
    with subprocess.Popen(command, env=environment) as server:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: server.terminate())
        try:
            if _wait_for_answer(server, EVERY_ADDRESS.get(host, host), port):
                print(f"MLflow UI for {store}: {link}/{page}", flush=True)
            status = server.wait()
        finally:
            server.terminate()
    if status not in (0, -signal.SIGINT, -signal.SIGTERM):
        raise AudioanomError(f"MLflow's server stopped with status {status}")


def allowed_names(host: str, port: int) -> dict[str, str]:
    """MLflow's lists of Host and Origin headers: the names of this server, and the user's own."""
    names = []
    if host not in LOOPBACK:
        machine = socket.gethostname()
        names = [host, machine, machine.partition(".")[0], socket.getfqdn(), *_addresses(host)]
    hosts = [_authority(name, port) for name in names] + _listed(HOSTS_VARIABLE)
    # MLflow itself accepts loopback origins. A pattern of hosts would trust other sites' pages.
    origins = [f"http://{one}" for one in hosts if "*" not in one] + _listed(ORIGINS_VARIABLE)
    return {
        HOSTS_VARIABLE: ",".join(dict.fromkeys([*hosts, *LOOPBACK_HOSTS])),
        ORIGINS_VARIABLE: ",".join(dict.fromkeys(origins)),
    }


def _addresses(host: str) -> list[str]:
    if host not in EVERY_ADDRESS:
        return [str(found[4][0]) for found in socket.getaddrinfo(host, None)]
    interfaces = psutil.net_if_addrs().values()
    return [one.address for many in interfaces for one in many if one.family == _family(host)]


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def _authority(name: str, port: int) -> str:
    """As a browser writes it in a header."""
    name = f"[{name}]" if ":" in name else name
    return name.lower() + f":{port}" * (port != HTTP_PORT)


def _listed(variable: str) -> list[str]:
    return os.environ.get(variable, "").replace(",", " ").split()


def _require_free(host: str, port: int) -> None:
    require_between("--port", port, 1, 65535)
    if not host:  # an unset shell variable must not open the server to everyone
        raise AudioanomError("--host is empty; give a name or an address, or leave it out")
    try:
        socket.create_server((host, port), family=_family(host)).close()
    except (OSError, TypeError) as error:  # TypeError is for a name that cannot be encoded
        raise AudioanomError(
            f"cannot listen on {_authority(host, port)}; choose another --host or --port: {error}"
        ) from error


def _wait_for_answer(server: subprocess.Popen[bytes], host: str, port: int) -> bool:
    """False if the server ends first."""
    while server.poll() is None:
        with suppress(OSError, HTTPException), closing(HTTPConnection(host, port, 5)) as connection:
            connection.request("GET", "/health")
            connection.getresponse()
            return True
        time.sleep(0.1)
    return False
