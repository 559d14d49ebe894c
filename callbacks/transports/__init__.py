"""The listener, and its 0MQ, Kafka and Tiled feeds."""

from ._listener import listen, open_receiver, open_senders

__all__ = ["listen", "open_receiver", "open_senders"]
