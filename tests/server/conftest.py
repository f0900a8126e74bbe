import pytest

from harness.postgres import start_postgres
from harness.rest import serve


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with start_postgres(tmp_path_factory.mktemp("postgres")) as started:
        yield started


@pytest.fixture
def server(tarn):
    with serve(tarn) as started:
        yield started


@pytest.fixture
def admin(tarn):
    """A server with authentication, as its administrator."""
    with serve(tarn, "--auth") as started:
        yield started


@pytest.fixture(params=["sqlite", "postgresql"])
def stored(request, tarn):
    """Tarn on each kind of database in turn."""
    if request.param == "sqlite":
        return tarn
    return tarn.with_options("--catalog", request.getfixturevalue("postgres").new_catalog())
