"""ministack on loopback, and the AWS CLI pointed at it."""

import http.client
import os
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from . import tools
from .cloud import Cloud
from .script import Failure, Word, started, step, wait_for

HOST = "127.0.0.1"
REGION = "us-east-1"
ACCOUNT = "000000000000"
LOG = "ministack.log"


@contextmanager
def emulated_aws(work: Path, *, tasks_exit: bool = False) -> Iterator[Cloud]:
    """Runs an empty ministack. A failure leaves its functions' logs in `work`.

    Its tasks run for ever, unless `tasks_exit`: see ministack_with_exits.py.
    """
    installed = tools.emulator()
    step("Start ministack")
    port = _free_port()
    url = f"http://{HOST}:{port}"
    # Built from nothing: no profile, proxy or ministack setting of the caller's gets in.
    env = {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(work),
        "TMPDIR": str(work),
        "LANG": "C.UTF-8",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": url,
    }
    settings = {
        # By default it listens on every interface, and on two more ports.
        "BIND_HOST": HOST,
        "MINISTACK_HOST": HOST,
        "GATEWAY_PORT": str(port),
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        # Without Docker it runs functions as processes, and only pretends to run tasks.
        "DOCKER_HOST": f"unix://{work}/no-docker.sock",
    }
    emulator = Cloud(url, REGION, env, work, installed / "aws")
    # Isolated, so that the wrapper's neighbours hide none of ministack's modules.
    wrapped: tuple[Word, ...] = (
        installed / "python",
        "-I",
        Path(__file__).with_name("ministack_with_exits.py"),
    )
    with (
        (work / LOG).open("w", encoding="utf-8") as log,
        started(
            *(wrapped if tasks_exit else [installed / "ministack"]),
            env=env | settings,
            cwd=work,
            stdout=log,
            stderr=log,
        ) as server,
    ):

        def answers() -> bool:
            if server.poll() is not None:
                said = (work / LOG).read_text(encoding="utf-8")
                raise Failure(f"ministack exited with {server.returncode}\n{said}")
            return _is_healthy(port)

        wait_for("ministack to answer", answers, seconds=120)
        try:
            yield emulator
        except Failure as failure:
            raise Failure(f"{failure}\n{_post_mortem(emulator)}") from None


def _post_mortem(emulator: Cloud) -> str:
    """The end of each log, for a CI run whose files nobody can open."""
    try:
        functions = emulator.function_logs()
    except Failure as failure:
        functions = f"They cannot be read: {failure}"
    (emulator.work / "functions.log").write_text(functions, encoding="utf-8")
    logs = {
        LOG: (emulator.work / LOG).read_text(encoding="utf-8", errors="replace"),
        "functions.log": functions,
    }
    return "\n".join(
        "\n".join([f"--- The end of {name}", *text.splitlines()[-12:]])
        for name, text in logs.items()
    )


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _is_healthy(port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", "/_ministack/health")
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
