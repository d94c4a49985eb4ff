"""Conversations, as `Client.chats` gives them."""

from collections.abc import Callable
from pathlib import Path

from genesis_cluster.base.home import StrPath
from genesis_cluster.base.ids import new_id
from genesis_cluster.base.project_names import project_name
from genesis_cluster.client.conversation import Conversation, Solve
from genesis_cluster.client.projects import Projects
from genesis_cluster.client.session import Session
from genesis_cluster.core.workspace.snapshot import find_root
from genesis_cluster.errors import InputError
from genesis_cluster.v1 import chat_pb2 as pb
from genesis_cluster.v1.temperament_pb2 import Temperament


class Chats:
    def __init__(self, session: Session, projects: Projects, solve: Solve) -> None:
        self._session = session
        self._projects = projects
        self._solve = solve
        self._node = session.connection

    def open(
        self,
        *,
        project: str | None = None,
        repo: "StrPath | None" = None,
        test: str | None = None,
        resume: str | None = None,
        new: bool = False,
        notify: Callable[[str], None] = lambda message: None,
    ) -> Conversation:
        """By default the project's latest conversation goes on. One is stored with its first message."""
        if new and resume is not None:
            raise InputError("bad_usage", "--new cannot be used with --resume\nChoose one.")
        # Outside a repository the current folder could be anything, and is neither read nor worked on.
        repository = self._projects.identify(repo)
        root = None if repository is None else find_root(None if repo is None else Path(repo))
        name = project_name(project or self._projects.find_identified(repository).project)
        chat = pb.Chat(id=new_id(), project=name)
        if resume is not None:
            chat = self.show(resume).chat
            if project and name != chat.project:
                raise InputError(
                    "bad_usage", f"chat {chat.id} belongs to the project {chat.project}\nLeave --project out."
                )
        elif not new:
            chat = next(iter(self.list(name)), chat)
        return Conversation(self._session, self._solve, chat, root, test, notify)

    def list(self, project: str | None = None) -> list[pb.Chat]:
        """Latest first, and by default those of every project."""
        request = pb.ListChatsRequest(project=project_name(project) if project else "")
        return list(self._node.ask(lambda node: node.chat.ListChats, request).chats)

    def show(self, chat_id: str) -> pb.ChatTranscript:
        return self._node.ask(lambda node: node.chat.GetChat, pb.GetChatRequest(id=chat_id))

    def delete(self, chat_id: str) -> pb.Chat:
        """What it put in memory stays."""
        return self._node.ask(lambda node: node.chat.DeleteChat, pb.DeleteChatRequest(id=chat_id))

    def health(self) -> Temperament:
        return self._node.ask(lambda node: node.chat.GetHealth, pb.GetChatHealthRequest())
