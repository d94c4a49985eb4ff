"""Judging and repairing changes. It runs in one process, and imports no faculty, no Ray and no gRPC."""

import os

VERSION_VARIABLE = "GENESIS_VERSION_FOLDER"

# The launcher sets this for a node, once it has checked a version's signature. The folder holds
# `proposers` and nothing else, so all other code still comes from the installation.
if _version := os.environ.get(VERSION_VARIABLE):
    __path__.insert(0, _version)
