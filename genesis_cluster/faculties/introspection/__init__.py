"""What a Python project's imports say about it. Genesis is one such project."""

from genesis_cluster.faculties.introspection.answers import Answer, ask
from genesis_cluster.faculties.introspection.cycles import Cycle, find_cycles
from genesis_cluster.faculties.introspection.graph import Import, ImportGraph, Module
from genesis_cluster.faculties.introspection.profiles import profile_project
from genesis_cluster.faculties.introspection.reading import read_graph
from genesis_cluster.faculties.introspection.source import When
from genesis_cluster.faculties.introspection.suggestions import Suggestion, suggest

__all__ = [
    "Answer",
    "Cycle",
    "Import",
    "ImportGraph",
    "Module",
    "Suggestion",
    "When",
    "ask",
    "find_cycles",
    "profile_project",
    "read_graph",
    "suggest",
]
