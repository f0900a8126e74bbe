import pytest

from harness.other_formats import start_delta_kernel, start_hudi


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with start_delta_kernel(tmp_path_factory.mktemp("kernel")) as started:
        yield started


@pytest.fixture(scope="module")
def hudi(tmp_path_factory):
    with start_hudi(tmp_path_factory.mktemp("hudi")) as started:
        yield started
