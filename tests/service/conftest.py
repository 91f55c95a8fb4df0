import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx2
import pytest
from helpers import command


@pytest.fixture(scope="session")
def serving():
    @contextmanager
    def start(*options, key=""):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        url, environment = f"http://127.0.0.1:{port}", os.environ | {"UNSPOOF_API_KEY": key}
        with subprocess.Popen(
            command("serve", "--port", port, *options), env=environment
        ) as process:
            try:
                while process.poll() is None:
                    with suppress(httpx2.TransportError):
                        httpx2.get(f"{url}/healthz", timeout=60, trust_env=False)
                        break
                    time.sleep(0.1)
                yield url, process
            finally:
                process.terminate()

    return start
