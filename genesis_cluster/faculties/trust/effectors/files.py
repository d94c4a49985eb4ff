"""Effectors that write files."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from genesis_cluster.core.workspace.apply import apply_changes, undo_changes
from genesis_cluster.core.workspace.git import query_git
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.core.workspace.states import read_state
from genesis_cluster.errors import Conflict, InputError
from genesis_cluster.faculties.trust.effectors.effector import Effector, Place, Receipt
from genesis_cluster.v1.trust_pb2 import Realm, Risk
from genesis_cluster.v1.workspace_pb2 import Changes, FileMode, FileState

LARGEST_REPLACED = 64 << 20

# Made absolute when it is asked for, since it may be approved from another folder.
AbsolutePath = Annotated[
    str, Field(pattern=r"^[^\x00]+$"), AfterValidator(lambda path: os.path.abspath(os.path.expanduser(path)))
]


class ApplyPatch(Effector):
    """Write a goal's patch to its working tree."""

    name, realm, risk = "apply_patch", Realm.REALM_FILES, Risk.RISK_MEDIUM
    goal: str

    def summary(self) -> str:
        return f"apply the patch of goal {self.goal}"

    def check(self, place: Place) -> None:
        goal, changes = place.patch_of(self.goal)
        if moved := _differing(Path(goal.repo), *changes.before):
            raise Conflict("conflict", f"{', '.join(moved)} changed since the goal started\nRun it again.")

    def perform(self, place: Place) -> Receipt:
        goal, changes = place.patch_of(self.goal)
        apply_changes(Path(goal.repo), changes)
        place.report_use(goal, False)
        return {"result": f"applied to {goal.repo}"}

    def verify(self, place: Place, receipt: Receipt) -> bool:
        goal, changes = place.patch_of(self.goal)
        return not _differing(Path(goal.repo), *changes.after)

    def roll_back(self, place: Place, receipt: Receipt) -> None:
        goal, changes = place.patch_of(self.goal)
        undo_changes(Path(goal.repo), changes)
        place.report_use(goal, True)


class WriteFile(Effector):
    """Create or replace a text file. Beyond a git working tree, or in .git, it is an outside write."""

    name, realm, risk = "write_file", Realm.REALM_FILES, Risk.RISK_MEDIUM
    path: AbsolutePath
    content: str

    def summary(self) -> str:
        return f"write {len(self.content.encode()):,} bytes to {self._file}"

    def realm_now(self) -> Realm.ValueType:
        in_tree = query_git(self._root, "rev-parse", "--is-inside-work-tree").strip() == "true"
        inside = in_tree and ".git" not in map(str.lower, self._file.parts)
        return self.realm if inside else Realm.REALM_OUTSIDE

    def check(self, place: Place) -> None:
        file = self._file
        if file.is_relative_to(place.home.path) or file.is_relative_to(Path(__file__).resolve().parents[3]):
            raise InputError("bad_path", f"{file} belongs to Genesis itself\nName another file.")
        if file.exists() and not (file.is_file() and file.stat().st_size <= LARGEST_REPLACED):
            raise InputError("bad_path", f"{file} is not a regular file of up to 64 MB\nName another.")

    def perform(self, place: Place) -> Receipt:
        root = self._root
        before = read_state(root, str(self._file.relative_to(root)))
        kept = before.SerializeToString()
        place.home.replaced.mkdir(mode=0o700, parents=True, exist_ok=True)
        (place.home.replaced / digest(kept)).write_bytes(kept)
        if before != self._after(before):
            apply_changes(root, Changes(before=[before], after=[self._after(before)]))
        return {"root": str(root), "replaced": digest(kept), "result": f"wrote {self._file}"}

    def verify(self, place: Place, receipt: Receipt) -> bool:
        return self._file.read_bytes() == self.content.encode()

    def roll_back(self, place: Place, receipt: Receipt) -> None:
        before = FileState.FromString((place.home.replaced / Path(receipt["replaced"]).name).read_bytes())
        if before != self._after(before):
            undo_changes(Path(receipt["root"]), Changes(before=[before], after=[self._after(before)]))

    @property
    def _file(self) -> Path:
        return Path(os.path.realpath(self.path))

    @property
    def _root(self) -> Path:
        return next((folder for folder in self._file.parents if folder.is_dir()), self._file)

    def _after(self, before: FileState) -> FileState:
        mode = FileMode.FILE_MODE_REGULAR if before.absent else before.mode
        return FileState(path=before.path, content=self.content.encode(), mode=mode)


def _differing(root: Path, *states: FileState) -> list[str]:
    return [state.path for state in states if read_state(root, state.path) != state]
