"""The trust policy. It sees realms, risks and outcomes, and never text, so no text can sway it."""

from dataclasses import dataclass

from genesis_cluster.stored.trust_pb2 import Standing
from genesis_cluster.v1.trust_pb2 import Level, Phase, Realm, Risk

ATTEMPTS = 50
SUCCESS_RATE = 0.9


@dataclass(frozen=True)
class RealmRules:
    covers: str
    allowed: bool = True
    level: Level.ValueType = Level.LEVEL_SUPERVISED


REALM_RULES = {
    Realm.REALM_SANDBOX: RealmRules(
        "starting goals; forging and running tools", level=Level.LEVEL_AUTONOMOUS
    ),
    Realm.REALM_TOOLS: RealmRules("calling your MCP servers"),
    Realm.REALM_FILES: RealmRules("writing in a repository's working tree"),
    Realm.REALM_GIT: RealmRules("committing to a new branch"),
    Realm.REALM_DESKTOP: RealmRules("notifications and the clipboard"),
    Realm.REALM_NETWORK: RealmRules("reading the web; writing to GitHub", allowed=False),
    Realm.REALM_OUTSIDE: RealmRules("writing outside a working tree", allowed=False),
    Realm.REALM_SELF: RealmRules("changing Genesis itself", allowed=False),
}
LEVEL_NEEDED = {
    Risk.RISK_LOW: Level.LEVEL_ASSISTED,
    Risk.RISK_MEDIUM: Level.LEVEL_AUTONOMOUS,
    Risk.RISK_HIGH: Level.LEVEL_FULL,
}


def first_standing(realm: Realm.ValueType) -> Standing:
    return Standing(level=REALM_RULES[realm].level, allowed=REALM_RULES[realm].allowed)


def ruling(
    standing: Standing,
    realm: Realm.ValueType,
    risk: Risk.ValueType,
    *,
    typed: bool = False,
    always_ask: bool = False,
) -> Phase.ValueType:
    if not (standing.allowed or typed):
        return Phase.PHASE_DENIED
    # Whoever typed the goal has not seen the patch yet. No level lifts this.
    if realm == Realm.REALM_SELF or always_ask:
        return Phase.PHASE_WAITING
    return Phase.PHASE_APPROVED if typed or standing.level >= LEVEL_NEEDED[risk] else Phase.PHASE_WAITING


def with_level(standing: Standing, level: Level.ValueType) -> Standing:
    """A record counts only at the level at which it was earned."""
    return standing if level == standing.level else Standing(level=level, allowed=standing.allowed)


def after(standing: Standing, outcome: Phase.ValueType) -> Standing:
    """`outcome` is that of an action which Genesis proposed. DENIED means by the user."""
    if outcome == Phase.PHASE_FRUITLESS:
        return standing
    if outcome in (Phase.PHASE_FAILED, Phase.PHASE_UNDONE) and standing.level > Level.LEVEL_SUPERVISED:
        return with_level(standing, Level.ValueType(standing.level - 1))
    record = [*standing.record, outcome == Phase.PHASE_SUCCEEDED][-ATTEMPTS:]
    return Standing(level=standing.level, allowed=standing.allowed, record=record)


def suggestion(standing: Standing) -> Level.ValueType:
    earned = len(standing.record) == ATTEMPTS and sum(standing.record) > SUCCESS_RATE * ATTEMPTS
    if earned and standing.level < Level.LEVEL_FULL:
        return Level.ValueType(standing.level + 1)
    return Level.LEVEL_UNSPECIFIED
