import pytest

from lsp.kit import RICH, CheckingClient


@pytest.fixture(scope="package", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="package")
def running(own_cache):
    with CheckingClient([], RICH) as client:
        yield client


@pytest.fixture
def client(running):
    """One server serves most tests, since each has a folder of its own."""
    yield running
    for uri in list(running.versions):
        running.notify("textDocument/didClose", {"textDocument": {"uri": uri}})
    running.notify("workspace/didChangeConfiguration", {"settings": {"lanewise": {}}})
    running.versions.clear()
    running.received.clear()


@pytest.fixture
def shader(tmp_path):
    return tmp_path / "shader.comp"
