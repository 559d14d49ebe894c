"""Documents over Kafka, as bluesky-kafka sends them: msgpack of a name and a document."""

import json
import logging
import os
from typing import Any

from ...analysis import InputError
from ...profiles import KafkaSettings
from ...storage import pack, unpack

try:
    import confluent_kafka as kafka
except ImportError:
    raise InputError('Kafka needs its client; in the clone, pip install ".[kafka]"') from None

log = logging.getLogger("phasewatch")


def _connect(kind: type, settings: KafkaSettings, defaults: dict[str, Any]) -> Any:
    try:
        own = dict(json.loads(os.environ.get(settings.config_variable, "{}")))
        return kind({"bootstrap.servers": settings.servers, "log_level": 2, **defaults, **own})
    except ValueError, TypeError, kafka.KafkaException:  # Its text might quote a password.
        raise InputError(
            f"{settings.config_variable} must be a JSON object of librdkafka settings; correct it"
        ) from None


def _reach(client: Any, settings: KafkaSettings, timeout: float) -> None:
    try:
        topic = client.list_topics(settings.topic, timeout).topics[settings.topic]
    except kafka.KafkaException:
        raise InputError(f"no Kafka broker answers at {settings.servers}; check it") from None
    if topic.error:
        raise InputError(f"the topic {settings.topic} cannot be used: {topic.error.str()}")


class KafkaReceiver:
    """Reads on from where its group left off. A new group starts with what comes next."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        defaults = {
            "group.id": settings.group,
            "enable.auto.commit": False,
            "auto.offset.reset": "latest",
            "fetch.wait.max.ms": 50,
        }
        self._consumer = _connect(kafka.Consumer, settings, defaults)
        self._assigned = False
        self._unacknowledged = False

    def wait_until_connected(self, timeout: float) -> None:
        _reach(self._consumer, self._settings, timeout)

    def begin(self, timeout: float) -> None:
        """Take every partition. Joining the group would wait for a killed listener to time out."""
        consumer = self._consumer
        name = self._settings.topic
        self.wait_until_connected(timeout)
        numbers = consumer.list_topics(name, timeout).topics[name].partitions
        places = consumer.committed([kafka.TopicPartition(name, n) for n in numbers], timeout)
        for place in places:
            if place.offset < 0:
                place.offset = consumer.get_watermark_offsets(place, timeout)[1]
        consumer.commit(offsets=places, asynchronous=False)
        consumer.assign(places)
        self._assigned = True

    def receive(self, timeout: float) -> tuple[str, Any] | None:
        if not self._assigned:
            self.begin(5.0)
        message = self._consumer.poll(timeout)
        if message is None:
            return None
        if message.error():
            raise InputError(f"Kafka reports: {message.error().str()}")
        self._unacknowledged = True
        name, doc = unpack(message.value())
        return name, doc

    def acknowledge(self) -> None:
        """Tell the brokers that all so far is in the journal."""
        if self._unacknowledged:
            self._unacknowledged = False
            self._consumer.commit(asynchronous=True)

    def close(self) -> None:
        self._consumer.close()


class KafkaSender:
    """Publishes under one key, which keeps the documents in order."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._producer = _connect(kafka.Producer, settings, {"enable.idempotence": True})

    def wait_until_connected(self, timeout: float) -> None:
        _reach(self._producer, self._settings, timeout)

    def __call__(self, name: str, doc: Any) -> None:
        self._producer.produce(
            self._settings.topic, pack([name, doc]), "phasewatch", on_delivery=_delivered
        )
        self._producer.poll(0)

    def close(self) -> None:
        self._producer.flush(5)


def _delivered(error: Any, _: Any) -> None:
    if error:
        log.warning("a result was not published: %s", error.str())
