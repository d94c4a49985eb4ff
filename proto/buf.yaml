version: v2
breaking:
  # Python programs import the generated modules, so names and files count, and not only the wire.
  use: [FILE]
  # Neither public nor stored: only the actors of one node exchange these.
  ignore: [genesis_cluster/internal/consolidation.proto]
