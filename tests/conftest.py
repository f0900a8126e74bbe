# Loaded before any wheel can bring in the system's C++ library, which may be too old for it.
import sqlite3  # noqa: F401

import pytest

from harness import engines
from harness.s3 import start_minio
from harness.tarn import Tarn


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with start_minio(tmp_path_factory.mktemp("minio")) as started:
        yield started


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    with engines.start_spark(tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture
def bucket(s3):
    return s3.new_bucket()


@pytest.fixture
def tarn(tmp_path):
    """Tarn on an empty warehouse, working in `tmp_path`."""
    return Tarn(tmp_path)
