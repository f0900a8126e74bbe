from playwright.sync_api import expect

from harness.browser import press, run, serious_findings, settle, sign_in
from harness.flight import rows


def test_every_page_is_accessible_and_fits_a_narrow_window(page, admin, db):
    rows(db, "CREATE SCHEMA shop; CREATE TABLE shop.orders AS SELECT 1 AS id")
    rows(db, "CREATE MATERIALIZED VIEW shop.sums AS SELECT count(*) AS n FROM shop.orders")
    page.goto(admin.url)
    expect(page.get_by_label("Token", exact=True)).to_be_visible()
    assert serious_findings(page) == []
    main = sign_in(page, admin)
    run(page, "FROM shop.orders")
    press(page, "Chart")
    tables = [f"table/shop/orders/{tab}" for tab in ("Schema", "History", "Files", "Health", "Grants")]
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        for address in ("sql", "overview", "upload", "pipelines", "activity", "access/Principals", "connect", *tables):
            page.evaluate("address => { location.hash = '/' + address; dispatchEvent(new Event('redraw')) }", address)
            settle(page)
            assert serious_findings(page) == [], address
            assert main.evaluate("main => main.scrollWidth <= main.clientWidth && main.clientWidth <= innerWidth"), (
                address
            )
        main.get_by_role("button", name="Grant", exact=True).click()
        assert serious_findings(page) == []
        page.keyboard.press("Escape")
        page.evaluate("document.documentElement.dataset.theme = 'dark'")
    expect(page.get_by_role("tree")).to_be_hidden()
    press(page, "Menu")
    page.get_by_role("treeitem", name="sums", exact=True).click()
    expect(main.get_by_role("heading", level=1)).to_have_text("shop.sums")
