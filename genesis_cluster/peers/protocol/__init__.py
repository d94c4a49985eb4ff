"""The peer protocol, as state machines without I/O. docs/peers.md specifies it."""
