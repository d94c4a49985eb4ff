"""Issues, comments and pull requests, through GitHub's REST API."""

from abc import abstractmethod
from typing import Any, ClassVar

from pydantic import Field

from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.faculties.trust.effectors.effector import Effector, Place, Receipt
from genesis_cluster.v1.trust_pb2 import Realm, Risk

API = "https://api.github.com"
SECONDS = 30


class _Posting(Effector):
    """A POST is never repeated: GitHub may have acted on one whose answer was lost."""

    realm, risk = Realm.REALM_NETWORK, Risk.RISK_HIGH
    collection: ClassVar[str]
    """Where the new thing is found afterwards."""
    repo: str = Field(pattern=r"^[\w-]+/\.?[\w-][\w.-]*$")
    body: str = Field("", max_length=65536)

    @abstractmethod
    def _post(self) -> tuple[str, dict[str, object]]: ...

    def check(self, place: Place) -> None:
        if self._call(place, "GET", "").get("archived"):
            raise EnvironmentFault("github_refused", f"{self.repo} is archived\nName another repository.")

    def perform(self, place: Place) -> Receipt:
        made = self._call(place, "POST", *self._post())
        number = made.get("number") or made.get("id")
        return {"path": f"/{self.collection}/{number}", "result": str(made.get("html_url", ""))}

    def verify(self, place: Place, receipt: Receipt) -> bool:
        return str(self._call(place, "GET", receipt["path"]).get("body") or "").split() == self.body.split()

    def roll_back(self, place: Place, receipt: Receipt) -> None:
        self._call(place, "PATCH", receipt["path"], {"state": "closed"})

    def _call(self, place: Place, method: str, path: str, content: object = None) -> dict[str, Any]:
        import httpx2

        if not (token := (place.environ.get("GH_TOKEN") or place.environ.get("GITHUB_TOKEN") or "").strip()):
            raise EnvironmentFault("missing_key", "GitHub needs a token\nSet GITHUB_TOKEN.")
        url = f"{place.environ.get('GITHUB_API_URL', API).rstrip('/')}/repos/{self.repo}{path}"
        headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        try:
            response = httpx2.request(method, url, json=content, headers=headers, timeout=SECONDS)
            answer = dict(response.json()) if response.content else {}
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, TypeError) as error:
            raise EnvironmentFault(
                "github_unreachable", f"GitHub gave no usable answer ({type(error).__name__})\nCheck {url}."
            ) from None
        if not response.is_success:
            raise EnvironmentFault(
                "github_refused",
                f"GitHub answered {response.status_code}: {answer.get('message')} {answer.get('errors', '')}"
                "\nCheck the repository's name, and the token's rights and rate limit.",
            )
        return answer


class OpenIssue(_Posting):
    """Open an issue in OWNER/NAME. A rollback closes it."""

    name, collection = "github_issue", "issues"
    title: str = Field(min_length=1, max_length=256)

    def summary(self) -> str:
        return f"open an issue in {self.repo}: {self.title}"

    def _post(self) -> tuple[str, dict[str, object]]:
        return "/issues", {"title": self.title, "body": self.body}


class Comment(_Posting):
    """Comment on an issue or a pull request. A rollback deletes the comment."""

    name, collection = "github_comment", "issues/comments"
    number: int = Field(gt=0)
    body: str = Field(min_length=1, max_length=65536)

    def summary(self) -> str:
        return f"comment on {self.repo}#{self.number}"

    def check(self, place: Place) -> None:
        self._call(place, "GET", f"/issues/{self.number}")

    def roll_back(self, place: Place, receipt: Receipt) -> None:
        self._call(place, "DELETE", receipt["path"])

    def _post(self) -> tuple[str, dict[str, object]]:
        return f"/issues/{self.number}/comments", {"body": self.body}


class OpenPullRequest(_Posting):
    """Open a pull request from `head`, which you have pushed, into `base`. A rollback closes it."""

    name, collection = "github_pull_request", "pulls"
    title: str = Field(min_length=1, max_length=256)
    head: str = Field(min_length=1)
    base: str = Field(min_length=1)

    def summary(self) -> str:
        return f"open a pull request in {self.repo}, from {self.head} into {self.base}: {self.title}"

    def _post(self) -> tuple[str, dict[str, object]]:
        return "/pulls", self.model_dump(exclude={"repo"})
