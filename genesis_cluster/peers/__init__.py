"""Sharing with paired instances: the sockets and stores around `protocol`."""
