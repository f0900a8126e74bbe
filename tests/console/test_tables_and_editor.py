"""The console's tree, its tables' pages and its editor."""

import csv
import re
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from harness.browser import act, editor, open_tab, run, settle, sign_in, write
from harness.flight import await_idle, rows, value
from harness.paths import ROOT
from harness.postgres import start_postgres
from harness.rest import serve

MARKUP = '<img src=x onerror="alert(1)"> & \'/#%'


def test_signing_in_and_out(page, admin):
    page.goto(admin.url)
    page.get_by_label("Token", exact=True).fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("token")
    client = admin.call("POST", "access/tokens", {"principal": "admin", "type": "client"})
    sign_in(page, admin.bearing(f"{client['id']}:{client['secret']}"))
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token", exact=True)).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_an_unknown_catalog_is_not_taken_for_another(page, tarn):
    with serve(tarn) as server:
        page.goto(f"{server.url}/?warehouse=nope")
        expect(page.locator("main")).to_contain_text("There is no catalog nope")


def test_every_tab_of_a_table_by_keyboard(page, admin, db):
    rows(db, (ROOT / "examples/tour.sql").read_text().replace("range(1000000)", "range(0, 1000000, 1000)"))
    rows(db, "ALTER TABLE shop.orders CREATE BRANCH trial; DELETE FROM shop.orders.branch_trial WHERE id = 0")
    rows(db, "CALL system.rewrite_data_files('shop.orders', options => map('rewrite-all', 'true'))")
    sign_in(page, admin)
    expect(page.get_by_role("treeitem", name="orders")).to_be_visible()
    page.get_by_role("tree").focus()
    page.keyboard.press("/")
    page.keyboard.type("SHOP ord")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("shop.orders")
    for tab, texts in {
        "Preview": ["@example.com"],
        "History": ["tag before_merge", "trial", "+1,000 rows", "same rows, new files"],
        "Profile": ["Distinct, about", "placed_at"],
        "Files": ["≤ 4 KiB", "placed_at = 2026-12"],
        "Health": ["small files", "compact"],
        "Grants": ["OWNERSHIP", "There are none."],
        "Schema": ["DECIMAL(9,2)", "Where it ships to", "month(placed_at)", "1,200"],
    }.items():
        main = open_tab(page, tab)
        for text in texts:
            expect(main).to_contain_text(text)
        expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_role("button", name="Query", exact=True).press("Enter")
    expect(editor(page)).to_be_focused()
    page.keyboard.press("Control+Enter")
    expect(page.locator("main")).to_contain_text("100 rows in")


def test_the_editor(page, admin):
    sign_in(page, admin)
    run(page, "CREATE TABLE made AS SELECT i, i * i AS square FROM range(5000) r(i)")
    expect(page.locator("main")).to_contain_text("5,000 rows changed")
    expect(page.get_by_role("treeitem", name="made")).to_be_visible()
    run(page, "FROM made")
    expect(page.locator("main")).to_contain_text("Only the first 1,000 rows")
    run(page, "FROM made LIMIT 7")
    page.get_by_role("button", name="Chart").click()
    expect(page.get_by_role("img", name="square by i").locator("p")).to_have_count(7)
    run(page, "FROM read_text('/etc/passwd')")
    expect(page.get_by_role("alert")).to_contain_text("not allowed here")
    write(page, "SELECT max(hash(i)) FROM range(1000000000000000) r(i)")
    page.get_by_role("button", name="Run").dblclick()
    expect(page.locator("main")).to_contain_text("Running…")
    page.get_by_role("tree").press("Escape")
    expect(page.get_by_role("alert")).to_have_text("cancelled")


def test_names_and_values_stay_text(page, admin, db):
    name, text = '"' + MARKUP.replace('"', '""') + '"', "'" + MARKUP.replace("'", "''") + "'"
    rows(
        db, f"CREATE SCHEMA {name}; CREATE TABLE {name}.{name} ({name} VARCHAR COMMENT {text}) PARTITIONED BY ({name})"
    )
    rows(db, f"INSERT INTO {name}.{name} VALUES ({text}); ALTER TABLE {name}.{name} CREATE TAG {name}")
    rows(db, f"CREATE MATERIALIZED VIEW v AS FROM {name}.{name}; CREATE USER {name}; GRANT SELECT ON CATALOG TO {name}")
    sign_in(page, admin)
    run(page, """SELECT unnest(['=1+1', '@a', '-x', ' +1', e'\\tb', 'a,"b"', 'é', NULL]) AS "=head", -1.5 AS n""")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        texts, numbers = zip(*csv.reader(file), strict=True)
    assert texts == ("'=head", "'=1+1", "'@a", "'-x", "' +1", "'\tb", 'a,"b"', "é", "")
    assert set(numbers) == {"n", "-1.5"}
    page.locator("[role=treeitem].table", has_text="img").click()
    for tab in ("Preview", "Profile", "History", "Files", "Grants", "Schema", "Overview", "Pipelines", "Activity"):
        main = open_tab(page, tab)
        expect(main.locator("section").filter(has_text="<img src=x").first).to_be_visible()
        assert page.locator("main img, aside img, [role=alert]").count() == 0
        if tab == "Schema":
            act(main, "Edit comment", Comment=MARKUP * 2)
            expect(main).to_contain_text(MARKUP * 2)


def test_rules_hold(page, admin, db):
    rows(db, "CREATE TABLE t AS SELECT 'hush' AS word")
    ann = admin.user("ann", ("SELECT", "main"))
    rows(db, "CREATE MASK m ON t (word) FOR ann USING ('***')")
    sign_in(page, ann)
    page.get_by_role("treeitem", name="t", exact=True).click()
    for tab, text in {"Preview": "***", "Files": "row filter or mask", "Schema": "VARCHAR"}.items():
        expect(open_tab(page, tab)).to_contain_text(text)
        assert "hush" not in page.content()


def test_settings_are_copied_and_the_theme_is_kept(page, admin):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    sign_in(page, admin)
    open_tab(page, "Connect")
    for client, text in {
        "Spark": f"uri={admin.url}",
        "JDBC": f"jdbc:{admin.postgres_url}",
        "ADBC": admin.flight_url,
    }.items():
        open_tab(page, client).get_by_role("button", name="Copy").click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        copied = page.evaluate("navigator.clipboard.readText()")
        assert (text in copied, admin.token in copied) == (True, False)
    page.get_by_role("button", name="Theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", re.compile(r"rgb\(\d\d?, "))


def test_a_tree_of_46000_tables_loads_none_and_draws_few(page, tarn):
    tarn.sql("CREATE SCHEMA big")
    with closing(sqlite3.connect(tarn.folder / "warehouse/catalog.db")) as database, database:
        names = [(f"t{number:05}",) for number in range(46_000)]
        database.executemany("INSERT INTO tables VALUES (?1, 'big', ?1, ?1, 'file:///missing', 0)", names)
    with serve(tarn) as server:
        page.goto(server.url)
        expect(page.get_by_role("status")).to_have_text("46,000 tables")
        expect(page.get_by_role("button", name="Survey them")).to_be_visible()
        page.get_by_role("tree").press("End")
        expect(page.get_by_role("treeitem", name="t45999")).to_be_visible()
        assert page.get_by_role("treeitem").count() < 50
        page.get_by_label("Search tables").fill("3141")
        expect(page.get_by_role("status")).to_have_text("15 tables")
        open_tab(page, "SQL")
        editor(page).press_sequentially("FROM big.t4599")
        expect(page.get_by_role("listbox").get_by_role("option", name="t4599")).to_have_count(10)
    assert "tables/{table}" not in server.log.read_text()


def test_the_next_user_of_a_tab_sees_nothing_of_the_last(page, admin, db):
    sign_in(page, admin.user("ann"))
    run(page, "SELECT 'hush'")
    # As a browser does when it puts a page in its back/forward cache.
    page.evaluate("dispatchEvent(new PageTransitionEvent('pagehide', {persisted: true}))")
    assert "hush" not in page.content()
    page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true}))")
    expect(editor(page)).to_have_text("SELECT 'hush'")
    rows(db, "ALTER USER ann DISABLE")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("You were signed out: ")
    page.get_by_label("Token", exact=True).fill(admin.token)
    page.keyboard.press("Enter")
    expect(editor(page)).to_have_text("")


def test_only_what_was_meant_runs_and_what_committed_is_said(page, admin, db):
    rows(db, "CREATE TABLE t AS SELECT 0 AS n")
    sign_in(page, admin)
    run(page, "UPDATE t\nSET n = n + 1")
    page.get_by_role("treeitem", name="t", exact=True).click()
    page.get_by_role("button", name="Query", exact=True).click()
    editor(page).press_sequentially("0")
    page.keyboard.press("Control+Enter")
    expect(page.locator("main")).to_contain_text("1 row in")
    assert value(db, "FROM t") == 1

    endless = "SELECT max(hash(i)) % 2 FROM range(1000000000000000) r(i)"
    for number, stop in enumerate([page.get_by_role("button", name="Cancel").click, page.reload], 2):
        write(page, f"UPDATE t SET n = n + 1; INSERT INTO t {endless}")
        page.keyboard.press("Control+Enter")
        while value(db, "FROM t") < number:
            page.wait_for_timeout(50)
        page.wait_for_timeout(500)
        stop()
        expect(page.get_by_role("alert")).to_contain_text("end of statement 1" if number == 2 else "was cancelled")
    await_idle(*admin.workers())


def test_figures_can_be_trusted(page, admin, db):
    rows(db, "CREATE TABLE t AS FROM range(101); DELETE FROM t WHERE range < 16; DELETE FROM t WHERE range >= 16")
    sign_in(page, admin)
    page.get_by_role("treeitem", name="t", exact=True).click()
    latest = open_tab(page, "History").get_by_role("listitem").first
    expect(latest).to_contain_text("\N{MINUS SIGN}85 rows")
    assert value(db, f"SELECT count(*) FROM t FOR TIMESTAMP AS OF '{latest.locator('time').inner_text()}'") == 0
    open_tab(page, "SQL")
    run(page, "FROM (VALUES (DATE '2026-03-01', 3), ('2026-01-01', 1), ('2026-02-01', 2))")
    page.get_by_role("button", name="Chart").click()
    assert [text[-1] for text in page.locator("canvas p").all_text_contents()] == ["1", "2", "3"]
    run(page, "FROM range(2500)")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 2501


def test_a_download_marks_only_text_and_keeps_a_lone_null(page, admin):
    sign_in(page, admin)
    for sql, text in {
        "SELECT '-inf'::DOUBLE AS a, -INTERVAL 3 DAYS AS b": '"a","b"\n-inf,"-3 days"\n',
        "SELECT NULL::INT AS a": '"a"\n""\n',
    }.items():
        run(page, sql)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        assert download.value.path().read_text("utf-8-sig") == text


def test_nothing_is_cut_off_or_passed_over(page, admin, db):
    rows(db, f"CREATE TABLE t (s STRUCT(a INT COMMENT 'nested') COMMENT '{'long ' * 40}end'); CREATE TABLE a_t (n INT)")
    rows(db, "INSERT INTO t VALUES (NULL); ALTER TABLE t CREATE TAG oldest")
    rows(db, f"BEGIN; {'INSERT INTO t VALUES (NULL);' * 201} COMMIT")
    main = sign_in(page, admin, "table/100%/t")
    expect(main.get_by_role("heading", level=1)).to_have_text("100%.t")
    expect(page.get_by_role("treeitem", name="a_t")).to_be_visible()
    page.get_by_label("Search tables").fill("t")
    page.keyboard.press("Enter")
    expect(main.get_by_role("heading", level=1)).to_have_text("main.t")
    expect(main).to_contain_text("COMMENT 'nested'")
    assert main.get_by_role("cell", name="long end").evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    expect(open_tab(page, "History").get_by_role("row", name="oldest")).to_contain_text("tag")
    open_tab(page, "SQL")
    run(page, "SELECT repeat('x', 5000) || 'end'")
    main.get_by_role("button", name="Show all").click()
    expect(page.get_by_role("dialog").locator("pre")).to_have_text("x" * 5000 + "end")
    page.keyboard.press("Escape")
    open_tab(page, "Connect")
    assert "TOKEN 'YOUR_TOKEN'" in open_tab(page, "DuckDB").inner_text()
    main.get_by_role("link", name="Make a token").click()
    expect(main.get_by_role("button", name="Make a token")).to_be_visible()
    settle(page)


def test_a_replication_leads_to_the_views_of_its_tables(page, admin, tarn, db, tmp_path_factory):
    with start_postgres(tmp_path_factory.mktemp("postgres")) as source:
        source.sql("CREATE TABLE orders (id INT PRIMARY KEY); INSERT INTO orders VALUES (1)")
        tarn.run("replicate", source.url("postgres"), "--into", "app", "--name", "live", "--until-end")
    rows(db, "CREATE MATERIALIZED VIEW counted AS SELECT count(*) AS n FROM app.orders")
    main = sign_in(page, admin, "pipelines")
    graph = main.get_by_role("group", name="Graph")
    expect(graph.locator("b")).to_have_text(["live", "app.*", "main.counted", "app.orders"])
    expect(graph.locator("path")).to_have_count(3)
    main.get_by_role("row", name="live").get_by_role("button", name="Tables").click()
    expect(main.get_by_role("table")).to_contain_text("orders")
