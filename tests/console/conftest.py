import pytest

from harness.browser import PROGRAMS, open_page, start_browser


@pytest.fixture(scope="module")
def browser(request):
    """It is Chromium, unless a test's parameter names another."""
    name = getattr(request, "param", "chromium")
    if not PROGRAMS[name]:
        pytest.skip(f"there is no {name} on PATH")
    with start_browser(name) as started:
        yield started


@pytest.fixture
def page(browser):
    with open_page(browser) as opened:
        yield opened
