"""Generated from proto/: what LMDB holds."""
