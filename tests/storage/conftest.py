import pytest

from harness.clouds import start_azurite, start_gcs


@pytest.fixture(scope="session")
def azure(tmp_path_factory):
    with start_azurite(tmp_path_factory.mktemp("azurite")) as started:
        yield started


@pytest.fixture(scope="session")
def gcs(tmp_path_factory):
    with start_gcs(tmp_path_factory.mktemp("gcs")) as started:
        yield started
