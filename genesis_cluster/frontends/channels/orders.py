"""What a listed Telegram user can ask for. No order changes a permission, or names a path or a command."""

import re
from collections.abc import Callable, Mapping
from itertools import islice

from genesis_cluster.base.secrets.secret_files import without_secret_files
from genesis_cluster.client import Client
from genesis_cluster.errors import GenesisError, InputError, from_os_error
from genesis_cluster.faculties.trust.effectors.goals import Solve
from genesis_cluster.frontends.channels import names, wording
from genesis_cluster.frontends.channels.notice import Notice
from genesis_cluster.frontends.channels.settings import Repo
from genesis_cluster.v1.trust_pb2 import Phase

LISTED = 10
# "/approve_ID" is the form that can be tapped. A client may add the bot's name after an @.
ORDER = re.compile(r"/(?P<verb>[a-z]+)(?:_(?P<id>[a-z0-9]+))?(?:@\w+)?(?:\s+(?P<rest>.*))?", re.I | re.S)
HELP = """\
/solve REPO [WORDS]  start a goal
/goals               the latest goals
/show ID             a goal and its patch
/cancel ID           end a goal
/approvals           what waits for you
/audit ID            one action
/approve ID
/deny ID [WHY]"""


class Orders:
    def __init__(self, connect: Callable[[], Client], repos: Mapping[str, Repo]) -> None:
        self._connect = connect
        self._repos = repos
        self._verbs: dict[str, Callable[[Client, str, str, str], Notice]] = {
            "solve": self._solve,
            "goals": _goals,
            "show": _show,
            "cancel": _cancel,
            "approvals": _approvals,
            "audit": _audit,
            "approve": _approve,
            "deny": _deny,
        }

    def obey(self, user: int, text: str) -> Notice:
        order = ORDER.fullmatch(text.strip())
        if not order or not (verb := self._verbs.get(order["verb"].lower())):
            return Notice(title="Genesis takes these commands", body=f"{HELP}\n\n{self._choices()}")
        first, rest, *_ = *f"{order['id'] or ''} {order['rest'] or ''}".split(maxsplit=1), "", ""
        try:
            with self._connect() as client:
                return verb(client, names.of_user(user), first, rest)
        except (GenesisError, OSError) as error:
            reason = from_os_error(error) if isinstance(error, OSError) else error
            return Notice(title="That did not work", body=reason.message)

    def _solve(self, client: Client, who: str, name: str, words: str) -> Notice:
        if not (repo := self._repos.get(name.lower())):
            raise InputError("no_repo", f"which repository? Write /solve REPO [WORDS].\n{self._choices()}")
        wanted = Solve(repo=repo.path, description=words, test=repo.test)
        return wording.about_outcome(client.actions.request(wanted, source=who, typed=True))

    def _choices(self) -> str:
        return f"Repositories: {', '.join(self._repos) or 'none; add [repos.NAME] to channels.toml'}."


def _goals(client: Client, *_: str) -> Notice:
    goals = list(islice(client.goals(first_page=LISTED), LISTED))
    lines = [
        f"{each.id} {wording.standing_of(each)}: {wording.headline_of(each) or each.repo}" for each in goals
    ]
    return Notice(title="The latest goals" if goals else "No goals yet", body="\n".join(lines))


def _show(client: Client, who: str, name: str, _: str) -> Notice:
    notice = wording.about_goal(goal := client.show(_named(name)))
    patch = without_secret_files(goal.patch)
    return Notice(title=notice.title, body=f"{notice.body}\n{goal.activity}\n{patch}".strip())


def _cancel(client: Client, who: str, name: str, _: str) -> Notice:
    return wording.about_goal(client.cancel(_named(name)))


def _approvals(client: Client, *_: str) -> Notice:
    waiting = [each for each in client.actions.audit(only_open=True) if each.phase == Phase.PHASE_WAITING]
    return Notice(
        title=f"Waiting for approval: {len(waiting) or 'nothing'}",
        body="\n".join(f"{each.id} {each.summary[:200]}" for each in waiting[:LISTED]),
        commands=[f"audit {each.id}" for each in waiting[:LISTED]],
    )


def _audit(client: Client, who: str, name: str, _: str) -> Notice:
    action = client.actions.get(_named(name))
    return (wording.about_approval if action.phase == Phase.PHASE_WAITING else wording.about_outcome)(action)


def _approve(client: Client, who: str, name: str, rest: str) -> Notice:
    if rest:
        raise InputError("bad_usage", "/approve takes an id and nothing more\nSend it alone.")
    return wording.about_outcome(client.actions.approve(_named(name), f"by {who}"))


def _deny(client: Client, who: str, name: str, why: str) -> Notice:
    return wording.about_outcome(client.actions.deny(_named(name), f"by {who}" + (f": {why}" if why else "")))


def _named(name: str) -> str:
    if not name:
        raise InputError("bad_usage", "which one?\nAdd its id; /goals and /approvals list them.")
    return name
