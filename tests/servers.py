"""A server of one's own on loopback, for the tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection

FORM = {"Content-Type": "multipart/form-data; boundary=unspoof-test"}
REDIS = shutil.which("redis-server") or shutil.which("valkey-server")


def form_body(content: bytes) -> bytes:
    header = 'Content-Disposition: form-data; name="file"; filename="upload"'
    opening = f"--unspoof-test\r\n{header}\r\n\r\n".encode()
    return opening + content + b"\r\n--unspoof-test--\r\n"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def connect(url, timeout=120):
    return HTTPConnection(url.removeprefix("http://"), timeout=timeout)


@contextmanager
def serving(*options, key="", **process_options):
    """`unspoof serve`, as its address and its process."""
    port = free_port()
    url, environment = f"http://127.0.0.1:{port}", os.environ | {"UNSPOOF_API_KEY": key}
    command = [sys.executable, "-m", "unspoof", "serve", "--port", *map(str, (port, *options))]
    with subprocess.Popen(command, env=environment, **process_options) as process:
        try:
            while process.poll() is None:
                with suppress(OSError):
                    (connection := connect(url)).request("GET", "/healthz")
                    connection.getresponse().close()
                    break
                time.sleep(0.1)
            yield url, process
        finally:
            process.terminate()


@contextmanager
def listening(command, port, **process_options):
    """Another server, once it accepts connections on this port of loopback."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **process_options) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()


@contextmanager
def redis_serving(port=None):
    """Redis or Valkey with nothing on disk, as its URL."""
    port = port or free_port()
    with listening([REDIS, "--bind", "127.0.0.1", "--port", str(port), "--save", ""], port):
        yield f"redis://127.0.0.1:{port}"
