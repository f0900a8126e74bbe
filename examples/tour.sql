-- A short walkthrough that needs nothing but the program: tarn sql -f tour.sql
CREATE SCHEMA IF NOT EXISTS shop;

CREATE OR REPLACE TABLE shop.orders (
  id BIGINT PRIMARY KEY,
  placed_at TIMESTAMPTZ NOT NULL,
  region VARCHAR COMMENT 'Where it ships to',
  email VARCHAR,
  total DECIMAL(9,2) COMMENT 'With tax'
) PARTITIONED BY (month(placed_at));

INSERT INTO shop.orders
SELECT i, TIMESTAMPTZ '2026-01-01 00:00:00Z' + to_seconds(floor(sqrt(i / 1e6) * 31535000)),
  ['eu', 'eu', 'us', 'us', 'us', 'apac'][i % 6 + 1], 'customer' || hash(i) % 50000 || '@example.com',
  hash(i, 1) % 20000 / 100
FROM range(1000000) r(i);

-- A report.
SELECT region, count(*) AS orders, sum(total) AS revenue FROM shop.orders GROUP BY ALL ORDER BY revenue DESC;

-- A batch of corrections and new orders, merged as one snapshot.
ALTER TABLE shop.orders CREATE OR REPLACE TAG before_merge;
MERGE INTO shop.orders o
USING (SELECT i AS id, 9.99 AS total FROM range(999900, 1000100) r(i)) batch ON o.id = batch.id
WHEN MATCHED THEN UPDATE SET total = batch.total
WHEN NOT MATCHED THEN INSERT (id, placed_at, region, total) VALUES (batch.id, '2026-12-31 12:00:00Z', 'eu', batch.total);

-- What changed, and the table before and after.
SELECT _change_type, count(*) AS changes FROM table_changes('shop.orders', 'before_merge') GROUP BY ALL ORDER BY ALL;
SELECT (SELECT count(*) FROM shop.orders FOR VERSION AS OF 'before_merge') AS before, count(*) AS after FROM shop.orders;
