"""Tables and files in S3, with MinIO behind a proxy that spoils calls."""

import shutil
from collections import Counter
from dataclasses import replace

import pytest

from harness.paths import ROOT
from harness.proxy import Reply, start_proxy
from harness.s3 import S3, SECRET
from harness.tarn import run_sql_files

# About 27 MB that do not compress, which is four parts.
LARGE = "SELECT i AS id, unhex(md5(i::VARCHAR)) AS a, unhex(sha256(i::VARCHAR)) AS b FROM range(500000) r(i)"
CHECKSUM = "SELECT sum(hash(id, a, b)) FROM "
# What these three test does not depend on the store.
SQL_FOLDERS = sorted({folder.name for folder in (ROOT / "tests/sql").iterdir()} - {"dialects", "evolution", "types"})


@pytest.fixture
def proxy(s3):
    with start_proxy(s3.endpoint) as started:
        yield started


@pytest.fixture
def tarn(proxy, bucket, tmp_path):
    return S3(proxy.url).tarn(tmp_path, bucket)


def refusal(status, code):
    return Reply(status, f"<Error><Code>{code}</Code><Message>no</Message></Error>".encode())


def first_try_of_each(spoil):
    """A rule that spoils each call once, and lets it through when it comes again."""
    seen = Counter()

    def rule(call, forward):
        key = (call.method, call.path, call.headers.get("range"))
        seen[key] += 1
        return spoil(call, forward) if seen[key] == 1 else forward()

    return rule


def error_of(tarn, sql):
    done = tarn.attempt("sql", "-c", sql)
    assert done.returncode == 1
    assert SECRET not in done.stderr
    return done.stderr


@pytest.mark.parametrize("folder", SQL_FOLDERS)
def test_sql_files(s3, bucket, folder):
    variables = s3.variables | {"TARN_TEST_WAREHOUSE": f"s3://{bucket}"}
    assert not run_sql_files((ROOT / "tests/sql" / folder).glob("*.test"), variables)
    assert s3.keys(bucket)


def lose_reply(_, forward):
    forward()


def cut_reply(call, forward):
    reply = forward()
    return replace(reply, body=reply.body[: len(reply.body) // 2]) if call.method == "GET" else reply


@pytest.mark.parametrize(
    "spoil",
    [
        lambda *_: refusal(503, "SlowDown"),
        lambda *_: refusal(500, "InternalError"),
        lambda *_: None,
        lose_reply,
        cut_reply,
    ],
    ids=["throttled", "server-fault", "request-lost", "reply-lost", "reply-cut"],
)
def test_passing_faults_change_nothing(tarn, proxy, spoil):
    proxy.rule = first_try_of_each(spoil)
    tarn.sql(f"CREATE TABLE t AS {LARGE}", "DELETE FROM t WHERE id = 7")
    assert tarn.value(CHECKSUM + "t") == tarn.value(f"{CHECKSUM} ({LARGE}) WHERE id <> 7")
    assert tarn.value('SELECT count(*) FROM "t$snapshots"') == 2


def test_large_file_goes_in_parts_and_is_read_in_few_ranges(tarn, proxy):
    tarn.sql(f"CREATE TABLE t AS {LARGE}")
    parts = {call.path: len(call.body) for call in proxy.calls if "partNumber" in call.path}
    assert len(parts) >= 3
    assert sorted(parts.values())[1] >= 5 << 20
    proxy.calls.clear()
    assert tarn.value("SELECT sum(id) FROM t") == 124_999_750_000
    assert len([call for call in proxy.calls if ".parquet" in call.path]) < 10


def test_failed_upload_is_aborted_and_commits_nothing(tarn, proxy, s3, bucket):
    tarn.sql(f"CREATE TABLE t AS {LARGE} LIMIT 0")
    before = s3.keys(bucket)
    proxy.rule = lambda call, forward: refusal(403, "AccessDenied") if "partNumber=2" in call.path else forward()
    assert "UploadPart" in error_of(tarn, f"INSERT INTO t {LARGE}")
    [abort] = [call.path for call in proxy.calls if call.method == "DELETE"]
    uploads = s3.client().list_multipart_uploads(Bucket=bucket).get("Uploads", [])
    assert "uploadId" in abort
    assert not [upload for upload in uploads if upload["Key"] in abort]
    assert s3.keys(bucket) == before


@pytest.mark.parametrize("suffix", [".parquet", ".avro", ".metadata.json"])
def test_commit_waits_for_every_file(tarn, proxy, s3, bucket, suffix):
    tarn.sql("CREATE TABLE t AS SELECT 1 AS n")
    before = s3.keys(bucket)
    proxy.rule = lambda call, forward: (
        refusal(403, "AccessDenied") if call.method == "PUT" and suffix in call.path else forward()
    )
    assert suffix in error_of(tarn, "INSERT INTO t VALUES (2)")
    assert tarn.sql("FROM t") == [{"n": 1}]
    assert s3.keys(bucket) == before


def test_files_are_fetched_once(tarn, proxy):
    tarn.sql("CREATE TABLE t AS FROM range(100)")
    proxy.calls.clear()
    tarn.sql(*["SELECT sum(range) FROM t"] * 3)
    assert list(Counter(call.path for call in proxy.calls).values()) == [1] * 4


def test_purge_pages_batches_and_repeats_what_failed(tarn, proxy, s3, bucket):
    tarn.sql("CREATE TABLE t PARTITIONED BY (range) AS FROM range(1100)", "CREATE TABLE t2 AS SELECT 1 AS n")
    straggler = next(key for key in s3.keys(bucket) if key.startswith("lake/main/t/"))

    def fail_one_key(call, forward):
        reply = forward()
        if straggler.encode() not in call.body:
            return reply
        proxy.rule = None
        s3.client().put_object(Bucket=bucket, Key=straggler, Body=b"")
        return Reply(
            200,
            f"<DeleteResult><Error><Key>{straggler}</Key><Code>InternalError</Code></Error></DeleteResult>".encode(),
        )

    proxy.rule = fail_one_key
    tarn.sql("DROP TABLE t PURGE")
    assert max(call.body.count(b"<Key>") for call in proxy.calls) == 1000
    assert {key.split("/")[2] for key in s3.keys(bucket)} == {"t2"}


def test_reading_and_loading_files(tarn, s3, bucket, tmp_path):
    tarn.sql("COPY (FROM range(5) r(n)) TO 'five.parquet'")
    client = s3.client()
    for key in ("in/a b+c%20.parquet", "in/deep/é=1/b.parquet"):
        client.upload_file(tmp_path / "five.parquet", bucket, key)
    client.put_object(Bucket=bucket, Key="in/more.csv", Body=b"n\n10\n")
    assert tarn.value(f"SELECT count(*) FROM read_parquet('s3://{bucket}/in/*.parquet')") == 5
    assert tarn.value(f"SELECT count(*) FROM 's3a://{bucket}/in/**/*.parquet'") == 10
    assert tarn.value(f"SELECT n FROM read_csv('s3://{bucket}/in/more.csv')") == 10
    tarn.run("load", "t", f"s3://{bucket}/in/**/*.parquet")
    tarn.run("load", "t", f"s3://{bucket}/in/more.csv")
    assert tarn.value(f"SELECT sum(n) FROM iceberg_scan('s3://{bucket}/lake/main/t')") == 30
    assert "absent.parquet" in error_of(tarn, f"FROM 's3://{bucket}/absent.parquet'")


@pytest.mark.parametrize("name", ["a.parquet", "a.csv.gz", "a.json"])
def test_copy_replaces_a_file_only_with_a_whole_one(tarn, s3, bucket, name):
    file = f"'s3://{bucket}/out/{name}'"
    tarn.sql(f"COPY (FROM range(5)) TO {file}", f"COPY (FROM range(7)) TO {file}")
    failing = "SELECT if(range < 400000, range, error('late')) FROM range(500000)"
    for order in ("true", "false"):
        assert "late" in error_of(tarn, f"SET preserve_insertion_order = {order}; COPY ({failing}) TO {file}")
    assert (tarn.value(f"SELECT count(*) FROM {file}"), s3.keys(bucket)) == (7, [f"out/{name}"])


@pytest.mark.parametrize("name", ["a.parquet", "a.csv.gz"])
def test_a_refused_copy_fails(tarn, proxy, bucket, name):
    proxy.rule = lambda call, forward: refusal(403, "AccessDenied") if call.method == "PUT" else forward()
    assert "AccessDenied" in error_of(tarn, f"COPY (SELECT 1) TO 's3://{bucket}/{name}'")


def test_copy_writes_large_files_and_partitions(tarn, s3, bucket):
    file, folder = f"'s3://{bucket}/large.parquet'", f"s3://{bucket}/out"
    tarn.sql(f"CREATE TABLE t AS {LARGE}", f"COPY (SELECT 1) TO {file}", f"COPY t TO {file}")
    assert tarn.value(CHECKSUM + file) == tarn.value(CHECKSUM + "t")
    copy = "COPY (SELECT range AS id, range % {} AS part FROM range(9)) TO '{}' (FORMAT parquet, PARTITION_BY part{})"
    tarn.sql(copy.format(3, folder, ""))
    assert "not empty" in error_of(tarn, copy.format(2, folder, ""))
    assert "holds a table" in error_of(tarn, copy.format(2, f"s3://{bucket}/lake", ", OVERWRITE"))
    tarn.sql(copy.format(2, folder, ", OVERWRITE"), copy.format(1, folder, ", APPEND"))
    assert tarn.value(f"SELECT histogram(part) FROM '{folder}/*/*.parquet'") == {"0": 14, "1": 4}
    assert len([key for key in s3.keys(bucket) if key.startswith("out/")]) == 3


def test_missing_and_truncated_files_are_errors(tarn, s3, bucket, tmp_path):
    tarn = replace(tarn, variables=tarn.variables | {"XDG_CACHE_HOME": str(tmp_path / "cache")})
    tarn.sql("CREATE TABLE t AS FROM range(1000)", "DELETE FROM t WHERE range = 1")
    client = s3.client()
    for key in s3.keys(bucket):
        if key.endswith(".parquet"):
            shutil.rmtree(tmp_path / "cache", ignore_errors=True)
            whole = client.get_object(Bucket=bucket, Key=key)["Body"].read()
            client.delete_object(Bucket=bucket, Key=key)
            for damaged in (b"", whole[:-1], whole):
                message = error_of(tarn, "FROM t")
                assert "main.t" in message
                assert key in message
                client.put_object(Bucket=bucket, Key=key, Body=damaged)
    assert tarn.value("SELECT count(*) FROM t") == 999


def test_refusal_says_where_the_credential_came_from(tarn, proxy, bucket, tmp_path):
    (tmp_path / "credentials").write_text(f"[other]\naws_access_key_id = nobody\naws_secret_access_key = {SECRET}\n")
    endpoint = {"AWS_ENDPOINT_URL": proxy.url}
    for variables, origin in [
        (tarn.variables | {"AWS_ACCESS_KEY_ID": "nobody"}, "the variables AWS_ACCESS_KEY_ID"),
        (endpoint | {"AWS_SHARED_CREDENTIALS_FILE": "credentials", "AWS_PROFILE": "other"}, "the AWS profile 'other'"),
        (endpoint, "no credential was found"),
    ]:
        message = error_of(replace(tarn, variables=variables), f"FROM 's3://{bucket}/a.parquet'")
        assert f"GetObject failed for s3://{bucket}/a.parquet" in message
        assert origin in message


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--warehouse", "s3://absent", "--catalog", "sqlite:c.db"), "create the bucket"),
        (("--warehouse", "s3://absent"), "--catalog sqlite:FILE"),
        (("--warehouse", "hdfs://absent", "--catalog", "sqlite:c.db"), "hdfs:// storage is not supported"),
    ],
)
def test_wrong_warehouse(tarn, options, cause):
    assert cause in error_of(replace(tarn, options=options), "CREATE TABLE t (n INTEGER)")
