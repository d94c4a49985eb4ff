"""Generated from proto/: the public gRPC contract."""
