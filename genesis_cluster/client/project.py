"""Decides which version of a project's settings a goal gets, and puts them among the user's."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from genesis_cluster.base.home import Home
from genesis_cluster.client.consent import Consents
from genesis_cluster.config import Settings
from genesis_cluster.core.workspace.change import Change
from genesis_cluster.core.workspace.git import query_git
from genesis_cluster.core.workspace.outside_access import outside_access
from genesis_cluster.core.workspace.project_settings import (
    OWN_FILE,
    PYPROJECT,
    ProjectSettings,
    read_settings,
    settings_in_commit,
    settings_on_disk,
)
from genesis_cluster.core.workspace.revisions import find_base, in_repository, resolve
from genesis_cluster.core.workspace.states import read_state
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import InputError
from genesis_cluster.v1.workspace_pb2 import FileState


@dataclass(frozen=True)
class Caller:
    """Whoever asks for a goal."""

    note: Callable[[str], None] = lambda message: None
    """Is told how the request was read."""
    ask: Callable[[str], bool] | None = None
    """Puts a question of consent to the user, if one is there."""
    is_agent: bool = False
    """It may be the author of the change, so it cannot choose how the change is judged."""


def settings_for(
    home: Home, settings: Settings, root: Path, test: str | None, change: Change | None, caller: Caller
) -> Settings:
    project, commit = _choose(root, change, caller)
    if project.shadows_pyproject:
        caller.note(f"{OWN_FILE} is used, and [tool.genesis] in {PYPROJECT} is not")
    values = settings.outranked_by(project.values)
    named = values.get("test", settings.test)
    if test and named and caller.is_agent and test != named:
        source = project.source if "test" in values else "the user's settings"
        caller.note(f"the test command is `{named}`, from {source}; `{test}` was not run")
    elif test:
        values.pop("test", None)
        settings = settings.model_copy(update={"test": test})
    _require_consent(Consents(home, root), outside_access(values, root), project, root, commit, caller)
    return settings.model_copy(update=values)


def grant_consent(home: Home, root: Path, ref: str | None) -> list[str]:
    """To what the settings at `ref` ask for, or else those on the disk. Returns all that is granted."""
    project = settings_on_disk(root) if ref is None else settings_in_commit(root, resolve(root, ref).commit)
    consents = Consents(home, root)
    if accesses := outside_access(project.values, root):
        consents.grant(accesses)
    return consents.granted()


def _choose(root: Path, change: Change | None, caller: Caller) -> tuple[ProjectSettings, str]:
    """The settings, and the commit that they were read from, if any."""
    accepted = _accepted_commit(root) if caller.is_agent else ""
    project = settings_in_commit(root, accepted) if accepted else ProjectSettings()
    if project.source:
        commit = accepted
    else:
        commit = change.base_commit if change else ""
        project = _base_settings(root, change)
        if accepted or not project.source:
            _check_enclosing(root, accepted, caller)
        if accepted and "allow" in project.values:
            caller.note(f"'allow' in {project.source} is not used until the default branch has it")
            values = {name: value for name, value in project.values.items() if name != "allow"}
            return replace(project, values=values), commit
    if _differ_from_head(project, root, change):
        used = f"those in {project.source}" if project.source else "it has none"
        caller.note(f"the project's settings differ from the base's, and the base's are used: {used}")
    return project, commit


def _accepted_commit(root: Path) -> str:
    """The last of the working tree's ancestors that is on the default branch, whatever base is named."""
    if in_repository(root):
        with suppress(InputError):
            return find_base(root, None, None).commit
        with suppress(InputError):
            return resolve(root, "HEAD").commit
    return ""


def _base_settings(root: Path, change: Change | None) -> ProjectSettings:
    if change is None:
        return settings_on_disk(root)
    if change.base_commit:
        # Not from the base's tree, which takes a file from the disk if git was told to assume it unchanged.
        return settings_in_commit(root, change.base_commit)
    return _side_settings(change.base, change)


def _side_settings(side: Tree, change: Change) -> ProjectSettings:
    def read(path: str) -> FileState:
        # An ignored file is on neither side.
        listed = path in change.base.listed or path in change.head.listed
        return side.state(path) if listed else read_state(side.path, path)

    return read_settings(read)


def _differ_from_head(project: ProjectSettings, root: Path, change: Change | None) -> bool:
    try:
        return project != (_side_settings(change.head, change) if change else settings_on_disk(root))
    except InputError:
        return True


def _check_enclosing(root: Path, accepted: str, caller: Caller) -> None:
    """A subfolder has fewer tests than its project, and none of the project's protection."""
    folders = list(root.parents)
    if in_repository(root):
        del folders[query_git(root, "rev-parse", "--show-prefix").count("/") :]
    for folder in folders:
        try:
            found = bool(
                (settings_in_commit(folder, accepted) if accepted else settings_on_disk(folder)).source
            )
        except InputError:
            found = True
        except OSError:
            found = False
        if found and caller.is_agent:
            raise InputError(
                "inside_project",
                f"{root} is part of the project at {folder}, whose settings say how changes are judged\n"
                "Name that folder as the repository.",
            )
        if found:
            caller.note(f"the project's settings in {folder} do not apply to its subfolder {root}")
            return


def _require_consent(
    consents: Consents, accesses: list[str], project: ProjectSettings, root: Path, commit: str, caller: Caller
) -> None:
    granted = consents.granted() if accesses else []
    if not (wanted := [access for access in accesses if access not in granted]):
        return
    request = "\n  ".join([f"the settings in {project.source} need your consent to:", *wanted])
    if caller.ask and not caller.is_agent and caller.ask(request):
        consents.grant(wanted)
        return
    command = shlex.join(
        ["genesis", "consent", "--repo", str(root), *(["--base", commit[:12]] if commit else [])]
    )
    who = "Ask the user to run this, if they agree" if caller.is_agent else "To agree, run"
    raise InputError("needs_consent", f"{request}\n{who}: {command}")
