"""A Kafka broker on loopback."""

import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from socket import socket
from uuid import uuid4

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from harness.paths import java
from harness.servers import HOST, free_port, running

USER, PASSWORD = "tarn", "tarn-test-password"


@dataclass(frozen=True)
class Kafka:
    address: str
    secure_address: str  # With TLS, and SASL's PLAIN.
    certificate: Path

    def new_topic(self, partitions: int = 1) -> str:
        name = f"t{uuid4().hex}"
        admin = AdminClient({"bootstrap.servers": self.address})
        admin.create_topics([NewTopic(name, partitions, 1)])[name].result(60)
        return name

    def uri(self, topic: str) -> str:
        return f"kafka://{self.address}/{topic}"

    def send(self, topic: str, messages: Iterable[bytes | None], *, partitions: int = 1, outcome: str = "") -> None:
        """With an `outcome` of commit or abort, in a transaction."""
        producer = Producer({"bootstrap.servers": self.address} | ({"transactional.id": topic} if outcome else {}))
        if outcome:
            producer.init_transactions(60)
            producer.begin_transaction()
        for number, message in enumerate(messages):
            producer.produce(topic, message, partition=number % partitions)
        assert producer.flush(60) == 0
        if outcome:
            getattr(producer, f"{outcome}_transaction")(60)


@contextmanager
def start_kafka(folder: Path) -> Iterator[Kafka]:
    port, secure_port, controller_port = free_port(), free_port(), free_port()
    keytool = [
        str(Path(java("kafka")[0]).with_name("keytool")),
        "-keystore",
        "keys.p12",
        "-storepass",
        PASSWORD,
        "-alias",
        "broker",
    ]
    login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{HOST}:{controller_port}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"PLAINTEXT://{HOST}:{port},SASL_SSL://{HOST}:{secure_port},CONTROLLER://{HOST}:{controller_port}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
        "ssl.keystore.location": "keys.p12",
        "ssl.keystore.password": PASSWORD,
        "log.dirs": "data",
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 1,
    }
    (folder / "broker.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    for command in [
        [*keytool, "-genkeypair", "-keyalg", "EC", "-dname", "CN=broker", "-ext", f"SAN=ip:{HOST}"],
        [*keytool, "-exportcert", "-rfc", "-file", "broker.pem"],
        java("kafka", "kafka.tools.StorageTool", "format", "-t", "dGFybi10ZXN0LWNsdXN0ZQ", "-c", "broker.properties"),
    ]:
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    def listens() -> bool:
        with socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    with running(
        java("kafka", "-XX:TieredStopAtLevel=1", "kafka.Kafka", "broker.properties"), folder / "kafka.log", listens
    ):
        yield Kafka(f"{HOST}:{port}", f"{HOST}:{secure_port}", folder / "broker.pem")
