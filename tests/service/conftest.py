import os

import pytest
from servers import REDIS, free_port, redis_serving, serving


def need(program, name):
    if not program and not os.getenv("CI"):
        pytest.skip(f"needs {name} on the path")


@pytest.fixture(scope="session")
def redis_url():
    need(REDIS, "redis-server")
    with redis_serving() as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    from browsers import BROWSER, chromium

    need(BROWSER, "chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def site_port():
    return free_port()


@pytest.fixture(scope="session")
def url(site_port):
    """A service with the key `s3cret`, which the site on `site_port` may embed."""
    with serving("--allow-origin", f"http://127.0.0.1:{site_port}", key="s3cret") as (address, _):
        yield address
