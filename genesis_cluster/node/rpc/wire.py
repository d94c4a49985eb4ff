"""What the server and its clients must agree on, beyond the protos."""

MAX_MESSAGE_BYTES = 160 << 20
OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
]
# A failed call's trailing metadata holds a v1.Fault under this key.
FAULT_KEY = "genesis-fault-bin"
# Across a network, either side can vanish without closing its connection.
KEEPALIVE = [("grpc.keepalive_time_ms", 30_000), ("grpc.http2.max_pings_without_data", 0)]
SERVER_KEEPALIVE = [*KEEPALIVE, ("grpc.http2.min_ping_interval_without_data_ms", 10_000)]
