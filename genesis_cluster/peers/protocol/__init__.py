"""The peer protocol, as state machines without I/O. docs/faculties/peers.md specifies it."""
