"""Runs each line of input in a Spark that has the jars of its argument, and prints the rows as one line of JSON."""

import sys

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

SETTINGS: dict[str, str | int | float | bool | None] = {
    "spark.master": "local[1]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.extraClassPath": sys.argv[1],
    "spark.driver.extraJavaOptions": "-Duser.timezone=UTC -XX:TieredStopAtLevel=1",
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.sql.extensions": "org.apache.spark.sql.hudi.HoodieSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.hudi.catalog.HoodieCatalog",
    "spark.sql.jsonGenerator.ignoreNullFields": False,
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": 1,
    "spark.hadoop.hoodie.embed.timeline.server": False,
    "spark.ui.enabled": False,
}

if __name__ == "__main__":
    session = SparkSession.builder.config(map=SETTINGS).getOrCreate()
    for line in sys.stdin:
        try:
            print(f"[{','.join(session.sql(line).toJSON().collect())}]", flush=True)
        except PySparkException as error:
            print(repr(str(error)), flush=True)
