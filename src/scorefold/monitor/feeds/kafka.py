"""A Kafka topic of JSON values. Partitions are assigned, and their offsets are kept in the monitor's folder.

The group's offsets are committed afterwards, only so that other tools can show the lag.
"""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from time import monotonic
from typing import Any

from ...errors import InputError, SettingsError, needing, option, quoted
from ...sources.source import Piece
from .feed import Feed, Setup
from .text import Parser

_ADDRESS = re.compile(r"kafka://([^/@?]*)/([\w.-]+)(?:\?partitions=(\d{1,6}(?:,\d{1,6})*))?", re.ASCII)
_PUBLIC = re.compile(r"bootstrap\.servers|security\.protocol|sasl\.mechanisms?|.*\.(ms|bytes)|debug")
_BATCH = 50_000
_TIMEOUT, _REFRESH, _PATIENCE = 1, 5, 30
_DEFAULTS = {"fetch.wait.max.ms": 100, "fetch.queue.backoff.ms": 20, "queued.max.messages.kbytes": 32_768}
_FIXED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "earliest",
}


class Kafka(Feed):
    unit = "messages"

    def __init__(self, address: str, settings: Mapping[str, Any], setup: Setup) -> None:
        if not (match := _ADDRESS.fullmatch(address)):
            raise SettingsError(  # Without the address, which may hold a password.
                "Write a Kafka source as kafka://HOST:PORT/TOPIC or kafka://HOST:PORT/TOPIC?partitions=0,1, "
                f"and give credentials in {option('kafka')}."
            )
        with needing("kafka", "Kafka"):
            import confluent_kafka
        self._library, self._topic = confluent_kafka, match[2]
        self._chosen = sorted(set(map(int, match[3].split(",")))) if match[3] else None
        own = f"partitions {','.join(map(str, self._chosen))} of " if self._chosen else ""
        super().__init__(address, (f"{own}Kafka topic", self._topic), setup)
        settings = dict(_flattened(settings))
        secrets = (str(value) for name, value in settings.items() if not _PUBLIC.fullmatch(name))
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)
        brokers = {"bootstrap.servers": match[1]} if match[1] else {}
        config = _DEFAULTS | {"group.id": f"scorefold-{setup.books.id}"} | settings | brokers | _FIXED
        if "bootstrap.servers" not in config:
            raise SettingsError(f"{address} names no broker. Write it as kafka://HOST:PORT/TOPIC.")
        try:
            self._consumer = confluent_kafka.Consumer(config | {"error_cb": self._failed, "logger": self})
        except (confluent_kafka.KafkaException, TypeError, ValueError) as error:
            raise SettingsError(f"{option('kafka')} is refused: {self._scrubbed(error)}") from None
        self._offsets: dict[int, int] = {int(key): at for key, at in setup.saved.get("offsets", {}).items()}
        self._at_end: dict[int, bool] = {}
        """For each assigned partition."""
        self._parser, self._problem = Parser(self, is_json=True), "no broker has answered"
        self._looked, self._reached, self._shown = -float("inf"), monotonic(), dict(self._offsets)
        self.waiting = True

    def log(self, level: int, text: str, *values: Any) -> None:
        """Take the client's own log, so that nothing of it is written with a secret."""
        logging.getLogger("scorefold").debug("%s", self._scrubbed(text % values))

    def _scrubbed(self, error: Any) -> str:
        error = error.args[0] if isinstance(error, Exception) and error.args else error
        text = error.str() if hasattr(error, "str") else str(error)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    def _failed(self, error: Any) -> None:
        self.waiting, self._problem = True, self._scrubbed(error)
        self.warn(f"{self.name} cannot be read for now: {re.sub(r' [(]after .*', '', self._problem)}")

    def read(self, once: bool) -> Iterator[Piece]:
        if monotonic() > self._looked + (_TIMEOUT if self.waiting else _REFRESH):
            self._look()
        values, offsets, at_end = [], self._offsets, self._at_end
        for message in self._consumer.consume(_BATCH, 0.02):
            partition, offset = message.partition(), message.offset()
            if error := message.error():
                if error.code() != self._library.KafkaError._PARTITION_EOF:
                    self._failed(error)
                    continue
            else:
                values.append(message.value() or b"null")
            if offset != offsets[partition]:
                self._jumped(partition, offset)
            offsets[partition], at_end[partition] = offset + (not error), bool(error)
        if offsets != self._shown:
            self._unsaved["offsets"] = offsets
        ends = {own: self._bounds(own, cached=True)[1] for own in at_end}
        left = [0 if at_end[own] else ends[own] - offsets[own] if ends[own] >= 0 else 1 for own in at_end]
        self.behind = None if self.waiting else sum(max(own, 0) for own in left)
        self.caught_up = not self.waiting and not any(left)
        self._reached = self._reached if self.waiting else monotonic()
        if once and monotonic() > self._reached + _PATIENCE:
            raise InputError(
                f"{self.name} cannot be read: {self._problem}. Check the address and the settings."
            )
        if values:
            text = b"\n".join([*values, b""])
            if text.count(b"\n") > len(values):  # JSON may have line breaks wherever it may have spaces.
                text = b"\n".join([*(value.replace(b"\n", b" ") for value in values), b""])
            yield from self._parser.pieces(text)

    def _look(self) -> None:
        """Find out whether the brokers answer, and take up any new partitions."""
        try:
            cluster = self._consumer.list_topics(self._topic, _TIMEOUT)
            topic = cluster.topics[self._topic]
            if topic.error:
                raise self._library.KafkaException(topic.error)
            if absent := set(self._chosen or ()) - topic.partitions.keys():
                raise InputError(
                    f"The topic {quoted(self._topic)} has no partition {min(absent)}. "
                    f"Choose from 0 to {len(topic.partitions) - 1}."
                )
            for partition in sorted(set(self._chosen or topic.partitions) - self._at_end.keys()):
                if partition not in self._offsets:
                    self._offsets[partition] = self._bounds(partition)[0]
                start = self._library.TopicPartition(self._topic, partition, self._offsets[partition])
                self._consumer.incremental_assign([start])
                self._at_end[partition], self._unsaved["cluster"] = False, cluster.cluster_id or ""
            self.waiting = False
        except self._library.KafkaException as error:
            self._failed(error)
        self._looked = monotonic()

    def _bounds(self, partition: int, cached: bool = False) -> tuple[int, int]:
        place = self._library.TopicPartition(self._topic, partition)
        if not (bounds := self._consumer.get_watermark_offsets(place, timeout=_TIMEOUT, cached=cached)):
            raise self._library.KafkaException("the broker did not tell its offsets")
        return bounds

    def _jumped(self, partition: int, offset: int) -> None:
        """Compaction and transactions skip offsets too, but not below a partition's start."""
        expected, counts, place = (
            self._offsets[partition],
            self.setup.books.counts,
            f"{self.name}, partition {partition}",
        )
        if offset < expected:
            counts["gaps"] += 1
            self.warn(
                f"{place} has gone back from offset {expected:,} to {offset:,}, and is read from there."
            )
            return
        start = self._bounds(partition, cached=True)[0]
        with suppress(self._library.KafkaException):
            start = self._bounds(partition)[0] if start < 0 else start
        if (lost := min(start, offset) - expected) > 0:
            counts["offsets_lost"] += lost
            self.warn(f"{place}: {lost:,} offsets from {expected:,} on were deleted before they were read.")

    def committed(self) -> None:
        if self._offsets != self._shown and self._at_end:
            self._shown = dict(self._offsets)
            places = [self._library.TopicPartition(self._topic, *own) for own in self._offsets.items()]
            with suppress(self._library.KafkaException):
                self._consumer.commit(offsets=places, asynchronous=True)

    def close(self) -> None:
        with suppress(self._library.KafkaException):
            self._consumer.close()


def _flattened(settings: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted sasl.username as a table."""
    for name, value in settings.items():
        yield from (
            _flattened(value, f"{above}{name}.") if isinstance(value, Mapping) else [(above + name, value)]
        )
