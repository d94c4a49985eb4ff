"""What the server and its clients must agree on, beyond the protos."""

MAX_MESSAGE_BYTES = 160 << 20
OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
]
# A failed call's trailing metadata holds a v1.Fault under this key.
FAULT_KEY = "genesis-fault-bin"
