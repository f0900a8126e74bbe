"""What a team does in the console from day to day, in each browser."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from playwright.sync_api import expect

from harness.browser import PROGRAMS, act, editor, open_tab, press, run, settle, sign_in, write
from harness.flight import rows, value

pytestmark = pytest.mark.parametrize("browser", PROGRAMS, indirect=True)

LAKE = """CREATE SCHEMA shop; CREATE TABLE shop.orders (id INT PRIMARY KEY, region TEXT, total INT);
    INSERT INTO shop.orders VALUES (1, 'eu', 10), (2, 'us', 20)"""


def choose(page, file, mode="Create a new table", table=None):
    page.get_by_label("What to do").select_option(mode)
    if table:
        page.get_by_label("Table", exact=True).fill(table)
    page.get_by_label("File", exact=True).set_input_files(file)
    settle(page)


def test_uploading_asks_what_is_ambiguous(page, admin, db, tmp_path):
    (file := tmp_path / "Sales 2026.csv").write_text("day;amount\n01/02/2026;1,234\n03/04/2026;2,500\n")
    main = sign_in(page, admin, "upload")
    choose(page, file)
    for answer in ("The day comes first", "1,234 is about one"):
        assert "--" not in main.inner_text()
        press(page, answer)
    expect(main.get_by_role("row", name="day")).to_contain_text("DATE")
    press(page, "Create a new table")
    expect(main.get_by_role("status")).to_have_text("Loaded 2 rows into main.sales_2026.")
    assert rows(db, "SELECT min(day) AS day, max(amount)::DOUBLE AS most FROM sales_2026") == [
        {"day": date(2026, 2, 1), "most": 2.5}
    ]

    book = openpyxl.Workbook()
    for sheet, number in ((book.active, 1), (book.create_sheet("Ann's"), 2)):
        sheet.append(["n"])
        sheet.append([number])
    book.save(tmp_path / "book.xlsx")
    choose(page, tmp_path / "book.xlsx")
    press(page, "Sheet Ann's")
    press(page, "Create a new table")
    press(page, "Query it")
    expect(main.get_by_role("cell")).to_have_text(["2"])


def test_uploading_into_a_table_is_one_commit_under_the_callers_grants(page, admin, db, tmp_path):
    rows(db, LAKE)
    main = sign_in(page, admin.user("ann", ("INSERT", "shop.orders")), "upload")
    # It takes two parts to send.
    many = [{"id": n, "region": "x" * 40, "total": 0} for n in range(3, 70_003)]
    (tmp_path / "many.json").write_text(json.dumps(many))
    choose(page, tmp_path / "many.json", "Append to a table", "shop.orders")
    press(page, "Append to a table")
    expect(main).to_contain_text("Loaded 70,000 rows")
    pyarrow.parquet.write_table(
        pyarrow.table({"id": [1], "region": ["eu"], "total": [5]}), file := tmp_path / "a.parquet"
    )
    choose(page, file, "Replace a table's rows")
    press(page, "Replace a table's rows")
    expect(main.get_by_role("alert")).to_contain_text("lacks DELETE")
    rows(db, "GRANT MODIFY ON shop.orders TO ann")
    for mode, totals in {"Upsert by a table's key": [70_002, 25], "Replace a table's rows": [1, 5]}.items():
        choose(page, file, mode)
        press(page, mode)
        assert value(db, "SELECT [count(*), sum(total)::INT] FROM shop.orders") == totals
    (tmp_path / "bad.csv").write_text("id,region,total\n7,eu,1\n8,eu,lots\n")
    choose(page, tmp_path / "bad.csv", "Append to a table")
    if main.get_by_role("button", name="Append to a table").count():
        press(page, "Append to a table")
    expect(main.get_by_role("alert")).to_contain_text("bad.csv")
    assert "/" not in main.get_by_role("alert").inner_text()
    assert value(db, 'SELECT count(*) FROM shop."orders$history"') == 4


def test_an_administrator_gives_access_and_sees_why(page, admin, db):
    rows(db, LAKE)
    main = sign_in(page, admin, "access/Principals")
    assert act(main, "Create", Type="USER", Name="ann") == 'CREATE USER "ann"'
    act(main, "Create", Type="GROUP", Name="analysts")
    act(main, "Add a member", Group="analysts", Member="ann")
    sql = act(open_tab(page, "Grants"), "Grant", On="SCHEMA", Object="shop", Named="analysts")
    assert sql == 'GRANT SELECT ON SCHEMA "shop" TO GROUP "analysts"'
    rule = {"Table": "shop.orders", "Named": "analysts"}
    act(open_tab(page, "Rules"), "Add a row filter", Rule="eu", Rows_that_they_see="region = 'eu'", **rule)
    act(main, "Add a mask", Rule="zero", Column="total", Value_that_they_see="0", **rule)
    open_tab(page, "Who can read").get_by_label("Table").fill("shop.orders")
    press(page, "Search")
    why = ["USER ann", "is in GROUP analysts, which has SELECT on SCHEMA shop", "eu, zero"]
    expect(main.get_by_role("row", name="USER ann").get_by_role("cell")).to_have_text(why)

    act(open_tab(page, "Tokens"), "Make a token", For="ann")
    ann = admin.bearing(page.get_by_role("dialog").locator("pre").inner_text())
    page.keyboard.press("Escape")
    assert ann.call("POST", "tarn/sql", {"sql": "FROM shop.orders"})["rows"] == [["1", "eu", "0"]]
    act(open_tab(page, "Rules").get_by_role("row", name="zero"), "Drop")
    act(open_tab(page, "Grants").get_by_role("row", name="analysts"), "Revoke")
    act(open_tab(page, "Principals").get_by_role("row", name="ann").first, "Disable")
    assert ann.send("GET", "namespaces").status == 401
    open_tab(page, "Audit log").get_by_label("Containing").fill("REVOKE SELECT")
    press(page, "Search")
    expect(main.locator("tbody tr")).to_have_count(1)


def test_everyone_makes_and_revokes_their_own_tokens(page, admin):
    main = sign_in(page, admin.user("ann"), "access")
    expect(main.get_by_role("link")).to_have_text(["Tokens", "Grants", "Rules", "Who can read"])
    act(main, "Make a token", Days="1")
    made = admin.bearing(page.get_by_role("dialog").locator("pre").inner_text())
    page.keyboard.press("Escape")
    [newest] = [row[0] for row in made.call("GET", "access/tokens")["rows"]][-1:]
    act(main.get_by_role("row", name=newest), "Revoke")
    assert len(admin.call("GET", "access/tokens")["rows"]) == 2


def test_pipelines_show_lag_errors_and_dead_letters(page, admin, tarn, db):
    rows(db, LAKE)
    (tarn.folder / "in.jsonl").write_text('{"id": 3}\n{"id": "three"}\n')
    rows(db, "CREATE MATERIALIZED VIEW shop.sums AS SELECT count(*) AS n FROM shop.orders")
    tarn.ingest("shop.orders", "in.jsonl", "--name", "feed", "--dead-letter", "shop.rejected")
    main = sign_in(page, admin, "pipelines")
    steps = main.get_by_role("group", name="Graph").locator("b")
    expect(steps).to_have_text(["feed", "shop.orders", "shop.rejected", "shop.sums"])
    lefts = [step.bounding_box()["x"] for step in steps.all()]
    assert lefts[0] < lefts[1] == lefts[2] < lefts[3]
    view = main.get_by_role("row", name="shop.sums")
    expect(view).to_contain_text("stale")
    act(view, "Refresh")
    expect(view).to_contain_text("fresh")
    rows(db, "DROP TABLE shop.orders")
    tarn.attempt("sql", "-c", "REFRESH MATERIALIZED VIEW shop.sums")
    expect(view).to_contain_text("does not exist")
    press(page, "Dead letters")
    expect(main).to_contain_text('{"id": "three"}')


def test_activity_and_the_first_page(page, admin, db):
    rows(db, LAKE)
    main = sign_in(page, admin, "")
    expect(main.get_by_role("row", name="shop.orders")).to_contain_text("just now")
    with ThreadPoolExecutor() as pool:
        endless = {"sql": "SELECT max(hash(i)) FROM range(1000000000000000) r(i)"}
        reply = pool.submit(admin.user("ann").send, "POST", "tarn/sql", endless)
        act(open_tab(page, "Activity").get_by_role("row", name="ann"), "Cancel")
        assert "cancelled" in reply.result().json["error"]["message"]
    main.get_by_label("Outcome").select_option("cancelled")
    press(page, "Search")
    expect(main.locator("section").last.locator("tbody tr")).to_contain_text(["max(hash(i))"])


def test_the_editor_completes_marks_and_keeps_queries(page, admin, db):
    rows(db, LAKE)
    main = sign_in(page, admin)
    expect(page.get_by_role("treeitem", name="orders")).to_be_visible()
    for typed, offered in {"FROM sh": "shop", ".or": "orders", " SELECT regi": "region"}.items():
        editor(page).press_sequentially(typed)
        page.get_by_role("listbox").get_by_role("option", name=offered).first.click()
    expect(editor(page)).to_have_text("FROM shop.orders SELECT region")
    for sql, line, word in [
        ("SELECT '😀';\nSELECT 1 FORM x", 2, "x"),
        ("SELECT 'é', nope FROM shop.orders", 1, "nope"),
    ]:
        run(page, sql)
        expect(main.get_by_role("alert")).to_contain_text(f"Line {line}: ")
        expect(page.locator(".cm-lintRange-error")).to_have_text(word)
    write(page, report := "SELECT region, sum(total) FROM shop.orders GROUP BY ALL")
    press(page, "Plan")
    expect(main.get_by_role("row", name="group by").first).to_contain_text("ms")
    act(main, "Save", Name="Regions")
    press(page, "New tab")
    write(page, "DELETE FROM shop.orders")
    press(page, "Plan")
    expect(main.get_by_role("alert")).to_contain_text("changes nothing")
    press(page, "Link")
    link = page.get_by_role("dialog").locator("pre").inner_text()
    page.keyboard.press("Escape")
    for _ in range(2):
        press(page, "Close tab")
    page.reload()
    for library, wanted in {"Saved": report, "History": "nope"}.items():
        press(page, library)
        page.get_by_role("dialog").get_by_role("row", name=wanted).get_by_role("button", name="Open").click()
        expect(editor(page)).to_contain_text(wanted)
    page.evaluate("link => { location.href = link }", link)
    expect(editor(page)).to_have_text("DELETE FROM shop.orders")
    press(page, "Regions")
    expect(editor(page)).to_have_text(report)
    assert value(db, "SELECT count(*) FROM shop.orders") == 2


def test_a_table_is_described_tagged_and_rolled_back(page, admin, db):
    rows(db, f"{LAKE}; UPDATE shop.orders SET total = 11 WHERE id = 1")
    main = sign_in(page, admin, "table/shop/orders")
    act(main.get_by_role("row", name="region"), "Edit comment", Comment="Where it's from")
    act(main, "Describe it", Comment="All orders")
    act(main, "Add property", Property="owner", Value="sales")
    act(main.get_by_role("row", name="owner"), "Edit", Value="finance")
    for text in ("Where it's from", "All orders", "finance"):
        expect(main).to_contain_text(text)
    act(main.get_by_role("row", name="owner"), "Remove")
    expect(main).not_to_contain_text("finance")
    snapshots = open_tab(page, "History").get_by_role("listitem")
    for snapshot, name, text in [(0, "Changes", "UPDATE_AFTER"), (1, "Changes", "INSERT"), (1, "Query", "eu10")]:
        snapshots.nth(snapshot).get_by_role("button", name=name).click()
        expect(main.get_by_role("table")).to_contain_text(text)
        page.evaluate("history.back()")
        expect(main.get_by_role("heading", level=1)).to_have_text("shop.orders")
    act(snapshots.first, "Tag", Name="kept")
    act(snapshots.last, "Roll back")
    totals = (
        "SELECT [(SELECT sum(total) FROM shop.orders), sum(total)]::INT[] FROM shop.orders FOR VERSION AS OF 'kept'"
    )
    assert value(db, totals) == [30, 31]
