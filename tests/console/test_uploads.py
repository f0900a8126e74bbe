"""The choices that the console offers for a file, and the limits on uploads."""

from playwright.sync_api import expect

from harness.browser import press, settle, sign_in
from harness.flight import rows, value

NUMBERS = "n\n" + "1\n" * 300
# Each file, the answer that it needs, and the last of its rows.
CASES = [
    ("n\ncafé\n".encode("cp1252"), "Western European", "café"),
    (b"n,m\na,1\nb,2\nc,4\nTotal,7\n", "Leave that row out", "c"),
    (f"{NUMBERS}N/A\n".encode(), "Read “N/A” as no value", None),
    (f"{NUMBERS}N/A\n".encode(), "Keep n as text", "N/A"),
    (b'n\n"open\n', "Quotes are part of the values", '"open'),
]


def test_each_of_the_loaders_options_is_a_choice(page, admin, db):
    main = sign_in(page, admin, "upload")
    for number, (content, answer, last) in enumerate(CASES):
        file = {"name": f"t{number}.csv", "mimeType": "text/csv", "buffer": content}
        page.get_by_label("File", exact=True).set_input_files(file)
        settle(page)
        # A value's encoding is checked only as it is loaded.
        if answer == "Western European":
            press(page, "Create a new table")
        assert "--" not in main.inner_text()
        press(page, answer)
        press(page, "Create a new table")
        expect(main).to_contain_text("Loaded")
        assert value(db, f"SELECT last(n) FROM t{number}") == last


def test_an_upload_is_whole_limited_and_its_senders_alone(admin, db):
    rows(db, "CREATE TABLE t AS SELECT 'hush' AS n")
    ann, bob = admin.user("ann", ("MODIFY", "main.t")), admin.user("bob")
    assert "1 GiB" in ann.send("POST", "tarn/uploads", {"size": 2**30 + 1}).json["error"]["message"]
    path = "tarn/uploads/" + ann.call("POST", "tarn/uploads", {"size": 4})["id"]

    def refusal(caller=ann, **more):
        request = {"file": "a.csv", "table": "t", "mode": "replace"} | more
        return caller.send("POST", f"{path}/load", request).json["error"]["message"]

    assert ann.send("POST", f"{path}?offset=0", b"n\n").status == 204
    assert "only 2 of" in refusal()
    assert [ann.send("POST", f"{path}?offset=2", part).status for part in (b"long\n", b"x\n", b"y\n")] == [
        400,
        204,
        204,
    ]
    assert "not open" in refusal(bob)
    assert "not a file's name" in refusal(file="../a.csv")
    assert "already exists" in refusal(mode="create")
    assert "does not exist" in refusal(table="typo")
    assert "lacks CREATE" in refusal(table="new", mode="create")
    assert "no key" in refusal(mode="upsert")
    rows(db, "CREATE MASK m ON t (n) FOR ann USING ('?')")
    assert "row filter or mask" in refusal()
    rows(db, "DROP RULE m ON t")
    assert ann.call("POST", f"{path}/load", {"file": "a.csv", "table": "t", "mode": "append"})["rows"] == 1
    assert value(db, "SELECT list(n ORDER BY n) FROM t") == ["hush", "x"]
    assert "serves tarn load" in ann.send("POST", "tarn/sql", {"sql": "FROM tarn_text_rows()"}).json["error"]["message"]
