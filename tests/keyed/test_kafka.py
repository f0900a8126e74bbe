"""`tarn ingest` from a real broker."""

import io
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pytest

from harness.kafka import PASSWORD, USER, start_kafka
from harness.proxy import Reply, start_proxy
from harness.tarn import TarnError

SUMS = "CREATE TABLE t (id INT PRIMARY KEY, n BIGINT) WITH ('tarn.merge.column.n' = 'sum')"


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with start_kafka(tmp_path_factory.mktemp("kafka")) as started:
        yield started


def encoded(records):
    return [json.dumps(record).encode() for record in records]


def totals(tarn):
    return [(row["id"], row["n"]) for row in tarn.sql("FROM t ORDER BY id")]


def test_kill_at_any_moment_loses_and_repeats_nothing(tarn, kafka):
    topic, draw, count = kafka.new_topic(3), random.Random(1), 0
    tarn.sql(SUMS)
    for _ in range(100):
        kafka.send(topic, encoded({"id": n % 50, "n": 1} for n in range(500)), partitions=3)
        count += 10
        with tarn.start(
            "ingest", "t", kafka.uri(topic), "--commit-records", "120", "--commit-interval", "10ms"
        ) as process:
            # However slow the machine is, most kills come while it is committing.
            if draw.random() < 0.8:
                assert "Committed" in process.stderr.readline()
            time.sleep(draw.random() * 0.08)
            process.kill()
    tarn.ingest("t", kafka.uri(topic), "--until-end")
    assert totals(tarn) == [(n, count) for n in range(50)]


def test_two_ingests_of_overlapping_keys(tarn, kafka):
    topics = [kafka.new_topic(), kafka.new_topic()]
    for topic in topics:
        kafka.send(topic, encoded({"id": n % 700, "n": 1} for n in range(2100)))
    tarn.sql(SUMS)
    with ThreadPoolExecutor(2) as pool:
        list(
            pool.map(lambda topic: tarn.ingest("t", kafka.uri(topic), "--until-end", "--commit-records", "100"), topics)
        )
    assert totals(tarn) == [(n, 6) for n in range(700)]


def test_transactions_bad_messages_and_rollback(tarn, kafka):
    topic = kafka.new_topic()
    tarn.sql(SUMS)
    for outcome, n in [("commit", 1), ("abort", 100)]:
        kafka.send(topic, encoded([{"id": 1, "n": n}]), outcome=outcome)
    assert "lag: 0 messages" in tarn.run("ingest", "t", kafka.uri(topic), "--until-end").stderr
    first = tarn.snapshot_id("t")
    kafka.send(topic, [b"junk", *encoded([{"id": 1, "n": 10}])])
    with pytest.raises(TarnError, match=f"topic {topic}, partition 0: offset 4: "):
        tarn.ingest("t", kafka.uri(topic), "--until-end")
    for _ in range(2):
        tarn.ingest("t", kafka.uri(topic), "--until-end", "--dead-letter", "bad")
        assert totals(tarn) == [(1, 11)]
        tarn.sql(f"CALL system.rollback_to_snapshot('t', {first})")


def test_tls_and_sasl(tarn, kafka):
    topic = kafka.new_topic()
    kafka.send(topic, encoded([{"id": 1}]))
    (tarn.folder / "kafka.properties").write_text(
        f"# A comment\nsecurity.protocol = SASL_SSL\nsasl.mechanism=PLAIN\n"
        f"sasl.username={USER}\nsasl.password={PASSWORD}\n"
    )
    arguments = [
        "t",
        f"kafka://{kafka.secure_address}/{topic}",
        "--until-end",
        "--kafka-config",
        "kafka.properties",
        "--kafka",
    ]
    assert tarn.ingest(*arguments, f"ssl.ca.location={kafka.certificate}")["written"] == 1
    refused = tarn.attempt("ingest", *arguments, f"security.protocol={PASSWORD}").stderr
    assert ("security.protocol" in refused, PASSWORD in refused) == (True, False)


def test_avro_envelopes(tarn, kafka):
    fields = {
        "id": "long",
        "day": {"type": "int", "logicalType": "date"},
        "at": {"type": "long", "logicalType": "timestamp-micros"},
        "local": {"type": "long", "connect.name": "io.debezium.time.Timestamp"},
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        "tags": {"type": "map", "values": {"type": "array", "items": "double"}},
    }

    def schema(columns):
        row = {
            "type": "record",
            "name": "Value",
            "fields": [{"name": name, "type": ["null", kind], "default": None} for name, kind in columns.items()],
        }
        parts = {"before": ["null", row], "after": ["null", "Value"], "op": "string"}
        return {
            "type": "record",
            "name": "Envelope",
            "fields": [{"name": name, "type": kind} for name, kind in parts.items()],
        }

    schemas = [schema(fields), schema(fields | {"note": "string"})]

    def message(number, op, row):
        out = io.BytesIO()
        fastavro.schemaless_writer(
            out, schemas[number], {"op": op, "before": row if op == "d" else None, "after": None if op == "d" else row}
        )
        return number.to_bytes(5) + out.getvalue()

    row = {
        "id": 1,
        "day": date(1960, 1, 2),
        "at": datetime(2026, 1, 1, tzinfo=UTC),
        "local": 1000,
        "price": Decimal("-1.25"),
        "tags": {"a": [0.5]},
    }
    topic = kafka.new_topic()
    kafka.send(
        topic,
        [
            message(0, "c", row),
            message(0, "c", {"id": 2}),
            message(0, "d", {"id": 2}),
            None,
            message(1, "c", {"id": 3, "note": "n"}),
        ],
    )
    with start_proxy("http://127.0.0.1") as registry:
        arguments = [
            "t",
            kafka.uri(topic),
            "--until-end",
            "--debezium",
            "--key",
            "id",
            "--evolve",
            "--commit-records",
            "1",
            "--dead-letter",
            "bad",
            "--schema-registry",
            registry.url,
        ]
        registry.rule = lambda *_: Reply(503)
        with pytest.raises(TarnError, match="status 503"):
            tarn.ingest(*arguments)
        registry.rule = lambda call, _: Reply(
            200, json.dumps({"schema": json.dumps(schemas[int(call.path[-1])])}).encode()
        )
        assert tarn.ingest(*arguments)["rejected"] == 0
    first, second = tarn.sql("SET TimeZone = 'UTC'; FROM t ORDER BY id")
    assert first == row | {
        "day": "1960-01-02",
        "at": "2026-01-01 00:00:00+00",
        "local": "1970-01-01 00:00:01",
        "note": None,
    }
    assert (second["id"], second["note"]) == (3, "n")
