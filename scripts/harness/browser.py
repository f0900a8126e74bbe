"""Drives the console in the Chromium or Firefox on PATH."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from harness.paths import ROOT
from harness.rest import RestServer

PROGRAMS = {"chromium": shutil.which("chromium"), "firefox": shutil.which("firefox-esr")}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def start_browser(name: str = "chromium") -> Iterator[Browser]:
    with sync_playwright() as playwright:
        if name == "firefox":
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=PROGRAMS[name])
        else:
            yield playwright.chromium.launch(executable_path=PROGRAMS[name], args=[*OFFLINE, "--disable-gpu"])


@contextmanager
def open_page(browser: Browser) -> Iterator[Page]:
    """Fails if a script fails or breaks the page's policy, or if anything is asked of another machine."""
    faults: list[object] = []
    with browser.new_context() as tab:
        tab.set_default_timeout(PATIENCE_MS)
        page = tab.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda message: faults.append(message.text) if "Policy" in message.text else None)
        page.on("request", lambda request: None if "//127.0.0.1:" in request.url else faults.append(request.url))
        yield page
    if faults:
        raise AssertionError(faults)


def settle(page: Page) -> None:
    """Returns once all that the page has asked for has arrived."""
    page.wait_for_selector("main", state="attached")
    page.wait_for_selector("[aria-busy]", state="detached")


def sign_in(page: Page, server: RestServer, address: str = "sql") -> Locator:
    page.goto(f"{server.url}/#/{address}")
    page.get_by_label("Token", exact=True).fill(server.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("navigation", name="Pages", include_hidden=True)).to_be_attached()
    settle(page)
    return page.locator("main")


def editor(page: Page) -> Locator:
    return page.get_by_role("textbox", name="SQL")


def write(page: Page, sql: str) -> None:
    editor(page).press("Control+a")
    page.keyboard.press("Delete")
    page.keyboard.insert_text(sql)


def run(page: Page, sql: str) -> None:
    write(page, sql)
    page.keyboard.press("Control+Enter")
    settle(page)


def open_tab(page: Page, name: str) -> Locator:
    tab = page.get_by_role("navigation").get_by_role("link", name=name, exact=True)
    tab.press("Enter")
    expect(tab).to_have_attribute("aria-current", "page")
    settle(page)
    return page.locator("main")


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).press("Enter")
    settle(page)


def act(within: Locator, title: str, **values: str) -> str:
    """Fills in and confirms the dialog of the button with this title, by keyboard. Returns the SQL that it showed."""
    within.get_by_role("button", name=title, exact=True).press("Enter")
    dialog = within.page.get_by_role("dialog", name=title, exact=True)
    for label, value in values.items():
        field = dialog.get_by_label(label.replace("_", " "), exact=True)
        if field.evaluate("field => field.matches('select')"):
            field.select_option(value)
        else:
            field.fill(value)
    sql = dialog.locator("pre").text_content()
    dialog.get_by_role("button", name=title).press("Enter")
    settle(within.page)
    assert dialog.count() == 0, dialog.inner_text()
    return sql or ""


def serious_findings(page: Page) -> list[str]:
    """What axe finds wrong with the page's accessibility, of the two worst grades."""
    page.evaluate((ROOT / "build/console/node_modules/axe-core/axe.min.js").read_text() + ";0")
    return [
        f"{finding['id']}: {finding['nodes'][0]['html']}"
        for finding in page.evaluate("axe.run()")["violations"]
        if finding["impact"] in {"serious", "critical"}
    ]
