"""Saves a picture of each page of the console, light, dark and narrow, in the folder that its argument names."""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page

from harness.browser import run, settle, sign_in, start_browser
from harness.paths import ROOT
from harness.rest import RestServer, serve
from harness.tarn import Tarn

CHANGES = """
    ALTER TABLE shop.orders CREATE BRANCH repricing;
    UPDATE shop.orders.branch_repricing SET total = total * 1.1 WHERE id % 1000 = 0;
    DELETE FROM shop.orders WHERE id < 40;
    UPDATE shop.orders.branch_repricing SET total = 0 WHERE id = 7;
    CALL system.rewrite_data_files('shop.orders', options => map('min-input-files', '2'));
    CREATE TABLE shop.customers AS SELECT DISTINCT email FROM shop.orders;
    CREATE TABLE shop.returns AS FROM shop.orders LIMIT 100;
    CREATE VIEW shop.large_orders AS FROM shop.orders WHERE total > 190;
    CREATE MATERIALIZED VIEW shop.daily WITH (target_lag = '1 minute') AS
      SELECT placed_at::DATE AS day, region, sum(total) AS revenue FROM shop.orders GROUP BY ALL;
    CREATE MATERIALIZED VIEW shop.best_days AS FROM shop.daily WHERE revenue > 100000;
    CREATE SCHEMA web; CREATE TABLE web.clicks (id BIGINT); CREATE TABLE web.sessions (id BIGINT);
    CREATE GROUP analysts; GRANT SELECT ON SCHEMA shop TO GROUP analysts;
    CREATE ROW FILTER only_eu ON shop.orders FOR GROUP analysts USING (region = 'eu');
    CREATE MASK initial ON shop.orders (email) FOR GROUP analysts USING (left(email, 1) || '…')
"""
REPORT = """SELECT strftime(placed_at, '%Y-%m') AS month, count(*) AS orders, sum(total) AS revenue
FROM shop.orders
WHERE region IN ('eu', 'us')
GROUP BY ALL
ORDER BY month"""
TARGETS = b"from;region;target\n01/02/2026;eu;1200\n01/03/2026;us;900\n"
ADDRESSES = {
    **{
        tab.lower(): f"table/shop/orders/{tab}" for tab in ("Schema", "Preview", "History", "Files", "Health", "Grants")
    },
    **{page: page for page in ("overview", "pipelines", "activity")},
    "access": "access/Principals",
    "connect": "connect/Spark",
    "upload": "upload",
}


def visit(page: Page, server: RestServer, prefix: str) -> None:
    def save(name: str) -> None:
        settle(page)
        page.screenshot(path=f"{prefix}-{name}.png")

    page.goto(server.url)
    save("sign-in")
    sign_in(page, server)
    run(page, REPORT)
    save("sql")
    page.get_by_role("button", name="Chart").click()
    save("chart")
    page.get_by_role("button", name="Plan").click()
    save("plan")
    for name, address in ADDRESSES.items():
        page.goto(f"{server.url}/#/{address}")
        save(name)
    page.get_by_label("File", exact=True).set_input_files(
        {"name": "Targets.csv", "mimeType": "text/csv", "buffer": TARGETS}
    )
    save("upload-question")
    page.get_by_role("button", name="The day comes first").click()
    save("upload-columns")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, start_browser() as browser:
        tarn = Tarn(Path(folder))
        tarn.sql((ROOT / "examples/tour.sql").read_text(), CHANGES)
        (tarn.folder / "clicks.jsonl").write_text('{"id": 1}\n{"id": "two"}\n')
        tarn.ingest("web.clicks", "clicks.jsonl", "--name", "clickstream", "--dead-letter", "web.rejected")
        with serve(tarn, "--auth") as server:
            for is_dark, width in ((False, 1280), (True, 1280), (False, 390)):
                page = browser.new_page(viewport={"width": width, "height": 800})
                page.emulate_media(color_scheme="dark" if is_dark else "light")
                visit(page, server, f"{sys.argv[1]}/{'dark' if is_dark else 'light'}-{width}")


if __name__ == "__main__":
    main()
