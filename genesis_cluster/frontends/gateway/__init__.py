"""The model gateway: both chat protocols, with memory and compaction. See docs/faculties/gateway.md."""
