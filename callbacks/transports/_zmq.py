"""Documents over a 0MQ proxy, framed as Bluesky's Publisher frames them."""

import pickle
from typing import Any

import zmq

from ...analysis import InputError
from ...profiles import ZmqSettings
from ...storage import pack, unpack

MOST_BYTES = 1 << 30
_PICKLES = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))


class _Socket:
    def __init__(self, settings: ZmqSettings, kind: int) -> None:
        self._settings = settings
        self._context = zmq.Context()
        self._socket = self._context.socket(kind)
        self._socket.setsockopt(zmq.MAXMSGSIZE, MOST_BYTES)
        self._socket.setsockopt(zmq.TCP_KEEPALIVE, 1)
        # At its default of 1,000, 0MQ drops much of a burst.
        self._socket.set_hwm(100_000)
        self._handshakes = self._socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED)
        address = settings.address
        try:
            self._socket.connect(address if "://" in address else f"tcp://{address}")
        except zmq.ZMQError:
            self.close()
            raise InputError(f"{address} is no 0MQ address; give host:port") from None

    def wait_until_connected(self, timeout: float) -> None:
        if not self._handshakes.poll(int(1000 * timeout)):
            raise InputError(f"no 0MQ proxy answers at {self._settings.address}; start it there")
        self._socket.disable_monitor()

    def close(self) -> None:
        self._context.destroy(linger=2000)


class ZmqReceiver(_Socket):
    """Subscribes to a proxy's output."""

    def __init__(self, settings: ZmqSettings) -> None:
        super().__init__(settings, zmq.SUB)
        self._socket.subscribe(f"{settings.prefix} " if settings.prefix else "")

    def receive(self, timeout: float) -> tuple[str, Any] | None:
        if not self._socket.poll(int(1000 * timeout)):
            return None
        _, name, body = self._socket.recv().split(b" ", 2)
        if not body.startswith(_PICKLES):
            return name.decode(), unpack(body)
        if not self._settings.trust_pickle:
            raise InputError(
                "the publisher sends pickles, which could run any code here; create it as "
                "Publisher(address, serializer=phasewatch.storage.pack) to send msgpack, "
                "or set listen.zmq.trust_pickle = true"
            )
        return name.decode(), pickle.loads(body)

    def acknowledge(self) -> None:
        """0MQ keeps nothing, so there is nothing to tell it."""


class ZmqSender(_Socket):
    """Publishes to a proxy's input."""

    def __init__(self, settings: ZmqSettings) -> None:
        super().__init__(settings, zmq.PUB)

    def __call__(self, name: str, doc: Any) -> None:
        self._socket.send(b" ".join([self._settings.prefix.encode(), name.encode(), pack(doc)]))
