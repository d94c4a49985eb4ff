"""The gRPC services: they check the token and pass each call to an actor."""
