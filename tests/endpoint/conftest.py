import pytest

from harness.flight import LISTEN, connect
from harness.rest import serve


@pytest.fixture
def admin(tarn):
    """A server with authentication and Flight SQL, as its administrator."""
    with serve(tarn, "--auth", *LISTEN) as started:
        yield started


@pytest.fixture
def db(admin):
    with connect(admin) as connection:
        yield connection
