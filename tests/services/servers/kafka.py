"""One real Kafka broker, with a listener for each way to sign in, and Kafka's own tools."""

import json
import subprocess
from pathlib import Path
from typing import Any

from servers.base import Certificate, Server, free_port, java, maven, run

VERSION = "4.1.0"
USER, PASSWORD = "ann", "p@ss/w:rd"


class Kafka(Server):
    role = "stream"
    exactly_once = True

    def __init__(self) -> None:
        super().__init__()
        artifacts = [f"org.apache.kafka:{name}:{VERSION}" for name in ["kafka_2.13", "kafka-tools"]]
        self.java = [*java(), "-cp", maven(f"kafka-{VERSION}", *artifacts)]
        self.ports = {"PLAINTEXT": self.port} | {
            name: free_port() for name in ["SSL", "SASL_PLAINTEXT", "SASL_SSL", "CONTROLLER"]
        }
        self.brokers = f"127.0.0.1:{self.port}"
        self.certificate = Certificate.make(self.folder)

    def settings(self) -> dict[str, Any]:
        listeners = [f"{name}://127.0.0.1:{port}" for name, port in self.ports.items()]
        keys = self.folder / "keys.pem"
        keys.write_text(self.certificate.key.read_text() + self.certificate.cert.read_text())
        modules = {
            "plain": f'plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
            "scram-sha-256": "scram.ScramLoginModule required;",
            "scram-sha-512": "scram.ScramLoginModule required;",
        }
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{self.ports['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(listeners),
            "advertised.listeners": ",".join(listeners),
            "listener.security.protocol.map": ",".join(
                f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in self.ports
            ),
            "log.dirs": self.folder / "data",
            "num.partitions": 3,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 6000,
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keys,
            "sasl.enabled.mechanisms": ",".join(modules).upper(),
        } | {
            f"listener.name.{listener}.{mechanism}.sasl.jaas.config": f"org.apache.kafka.common.security.{module}"
            for listener in ["sasl_plaintext", "sasl_ssl"]
            for mechanism, module in modules.items()
        }

    def command(self) -> list[str | Path]:
        settings = self.folder / "server.properties"
        if not settings.exists():
            settings.write_text("".join(f"{name}={value}\n" for name, value in self.settings().items()))
            accounts = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in [256, 512]]
            run(
                *self.java,
                "kafka.tools.StorageTool",
                "format",
                "-t",
                "Zmxvd2xvb20tdGVzdHMhIQ",
                "-c",
                settings,
                *accounts,
            )
        return [*self.java, "kafka.Kafka", settings]

    def data_set(self, name: str, options: str = "") -> dict[str, Any]:
        return {"kind": "kafka", "connection": f"kafka://{self.brokers}?{options}", "topic": name}

    def tool_command(self, tool: str, *arguments: str | Path) -> list[str | Path]:
        return [*self.java, f"org.apache.kafka.tools.{tool}", *arguments]

    def tool(self, tool: str, *arguments: str | Path, **options: Any) -> str:
        return run(*self.tool_command(tool, "--bootstrap-server", self.brokers, *arguments), **options)

    def create(self, topic: str, partitions: int, *settings: str) -> None:
        configs = [f"--config={setting}" for setting in settings]
        self.tool("TopicCommand", "--create", "--topic", topic, "--partitions", str(partitions), *configs)

    def produce(self, topic: str, messages: list[tuple[str, str]], *options: str) -> None:
        """Through Java's client. The value NULL makes a tombstone."""
        parsing = ["--property", "parse.key=true", "--property", "null.marker=NULL"]
        lines = "".join(f"{key}\t{value}\n" for key, value in messages)
        self.tool("ConsoleProducer", "--topic", topic, *parsing, *options, input=lines, encoding="utf-8")

    def consume(self, topic: str) -> list[tuple[int, str, Any]]:
        """The partition, key and value of each committed message, through Java's client."""
        shown = ["--property", "print.key=true", "--property", "print.partition=true"]
        reading = ["--from-beginning", "--isolation-level", "read_committed", "--timeout-ms", "5000"]
        lines = self.tool("consumer.ConsoleConsumer", "--topic", topic, *reading, *shown, encoding="utf-8").split("\n")
        parts = [line.removeprefix("Partition:").split("\t") for line in lines if line.startswith("Partition:")]
        return [(int(partition), key, json.loads(value)) for partition, key, value in parts]

    def drop_all(self, topic: str, partitions: int) -> None:
        """As retention would."""
        ends = [{"topic": topic, "partition": partition, "offset": -1} for partition in range(partitions)]
        (self.folder / "ends.json").write_text(json.dumps({"version": 1, "partitions": ends}))
        self.tool("DeleteRecordsCommand", "--offset-json-file", self.folder / "ends.json")

    def transact(self, topic: str, value: str, count: int) -> subprocess.Popen[bytes]:
        """Starts to write a value 20 times a second in one transaction, which aborts the one before it."""
        (self.folder / "value.json").write_text(value)
        pace = ["--num-records", str(count), "--throughput", "20", "--transaction-duration-ms", "600000"]
        client = ["--transactional-id", topic, "--producer-props", f"bootstrap.servers={self.brokers}"]
        what = ["--topic", topic, "--payload-file", self.folder / "value.json"]
        return subprocess.Popen(self.tool_command("ProducerPerformance", *what, *pace, *client))


SERVER = Kafka
