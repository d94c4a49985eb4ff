"""What every effector has: a realm, a risk, preconditions, verification and, if it can, a rollback."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from genesis_cluster.base.home import Home
from genesis_cluster.errors import GenesisError, InputError, from_os_error
from genesis_cluster.v1.goal_pb2 import Goal
from genesis_cluster.v1.trust_pb2 import Action, Phase, Realm, Risk
from genesis_cluster.v1.workspace_pb2 import Changes

Receipt = Mapping[str, str]


@dataclass(frozen=True)
class Place:
    """Where an action is performed."""

    home: Home
    environ: Mapping[str, str]
    patch_of: Callable[[str], tuple[Goal, Changes]]
    """By a goal's id. It raises unless the patch passed."""
    report_use: Callable[[Goal, bool], None]
    """Tells learning that a patch was kept or, if True, undone."""
    solve: Callable[[str, str, str | None], Goal]
    """Starts a goal, from its description, repository and test command."""


class Effector(BaseModel):
    """Its fields are the action's arguments, and its docstring is its help."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: ClassVar[str]
    realm: ClassVar[Realm.ValueType]
    risk: ClassVar[Risk.ValueType]

    @classmethod
    def read(cls, arguments: Mapping[str, str]) -> Self:
        try:
            return cls.model_validate(dict(arguments))
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                "bad_usage",
                f"{cls.name}: {'.'.join(map(str, problem['loc']))[:80]}: {problem['msg']}\n"
                f"It takes: {', '.join(cls.model_fields)}.",
            ) from None

    def action(self) -> Action:
        arguments = {name: str(value) for name, value in self.model_dump(mode="json").items()}
        action = Action(name=self.name, arguments=arguments, summary=self.summary())
        action.realm, action.risk, action.goal = self.realm_now(), self.risk, arguments.get("goal", "")
        return action

    def realm_now(self) -> Realm.ValueType:
        return self.realm

    @abstractmethod
    def summary(self) -> str: ...

    @abstractmethod
    def check(self, place: Place) -> None:
        """Raise if a precondition does not hold."""

    @abstractmethod
    def perform(self, place: Place) -> Receipt:
        """A "result" in the receipt is shown to the user."""

    @abstractmethod
    def verify(self, place: Place, receipt: Receipt) -> bool:
        """Whether the effect is there now."""

    def roll_back(self, place: Place, receipt: Receipt) -> None:
        raise InputError("irreversible", f"{self.name} cannot be taken back\nUndo it by hand, if you can.")


def carry_out(
    effector: Effector, realm: Realm.ValueType, place: Place
) -> tuple[Phase.ValueType, str, Receipt]:
    """The outcome, a note and the receipt. `realm` is the one for which it was approved."""
    phase, receipt = Phase.PHASE_FRUITLESS, dict[str, str]()
    try:
        if effector.realm_now() != realm:
            return phase, "it now belongs to another realm than was approved", receipt
        effector.check(place)
        phase = Phase.PHASE_FAILED
        receipt.update(effector.perform(place))
        if effector.verify(place, receipt):
            return Phase.PHASE_SUCCEEDED, receipt.get("result", ""), receipt
        note = "it did not have its effect"
    except (GenesisError, OSError) as error:
        note = str(from_os_error(error) if isinstance(error, OSError) else error)
        if not receipt:
            return phase, note, receipt
        note = f"its effect could not be checked ({note.splitlines()[0]})"
    return phase, note + _clean_up(effector, place, receipt), receipt


def _clean_up(effector: Effector, place: Place, receipt: Receipt) -> str:
    try:
        effector.roll_back(place, receipt)
    except (GenesisError, OSError):
        return ", and could not be rolled back"
    return ", and was rolled back"
