"""MinIO, and the settings with which each engine reaches it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from harness.paths import installed
from harness.servers import HOST, answers, free_port, running
from harness.tarn import Tarn

KEY_ID = "tarn-test"
SECRET = "tarn-test-secret"
REGION = "us-east-1"


@dataclass(frozen=True)
class S3:
    endpoint: str

    @property
    def variables(self) -> dict[str, str]:
        return {"AWS_ENDPOINT_URL": self.endpoint, "AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}

    @property
    def properties(self) -> dict[str, str]:
        """For Iceberg's Java library and PyIceberg."""
        return {
            "s3.endpoint": self.endpoint,
            "s3.access-key-id": KEY_ID,
            "s3.secret-access-key": SECRET,
            "s3.path-style-access": "true",
            "s3.region": REGION,
            "client.region": REGION,
        }

    @property
    def duckdb_secret(self) -> str:
        return f"""CREATE SECRET (TYPE s3, KEY_ID '{KEY_ID}', SECRET '{SECRET}', REGION '{REGION}',
            ENDPOINT '{self.endpoint.removeprefix("http://")}', URL_STYLE 'path', USE_SSL false)"""

    def client(self) -> Any:  # noqa: ANN401
        import boto3

        keys = {"aws_access_key_id": KEY_ID, "aws_secret_access_key": SECRET}
        return boto3.client("s3", endpoint_url=self.endpoint, region_name=REGION, **keys)

    def new_bucket(self) -> str:
        name = f"b{uuid4().hex}"
        self.client().create_bucket(Bucket=name)
        return name

    def uri(self, bucket: str) -> str:
        return f"s3://{bucket}"

    def keys(self, bucket: str) -> list[str]:
        pages = self.client().get_paginator("list_objects_v2").paginate(Bucket=bucket)
        return [item["Key"] for page in pages for item in page.get("Contents", [])]

    def tarn(self, folder: Path, bucket: str) -> Tarn:
        """Tarn with its tables in the bucket, and its catalog in `folder`."""
        return Tarn(folder, ("--warehouse", f"s3://{bucket}/lake", "--catalog", "sqlite:catalog.db"), self.variables)


@contextmanager
def start_minio(folder: Path) -> Iterator[S3]:
    address = f"{HOST}:{free_port()}"
    command = [
        str(installed("TARN_PEERS") / "bin/minio"),
        "server",
        "--address",
        address,
        "--certs-dir",
        "certs",
        "data",
    ]
    variables = {
        "MINIO_ROOT_USER": KEY_ID,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    with running(command, folder / "minio.log", lambda: answers(f"http://{address}/minio/health/cluster"), variables):
        yield S3(f"http://{address}")
