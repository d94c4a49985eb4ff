"""The role that each gRPC method needs. A method that is not listed needs `admin`.

`below_admin.py` has what the other roles may put in a request, and `project_limits.py` the methods that are
open to a token that is limited to projects.
"""

import re

from google.protobuf.message import Message

from genesis_cluster.base.enums import enum_name
from genesis_cluster.errors import PERMISSION_DENIED, InputError
from genesis_cluster.v1.node_pb2 import NamedToken, Role

READ, WORK, ADMIN = Role.ROLE_READ, Role.ROLE_WORK, Role.ROLE_ADMIN

ROLES = {
    "NodeService/GetStatus": READ,
    "NodeService/PrepareModel": WORK,
    "NodeService/BorrowModel": WORK,
    "NodeService/ReturnModel": WORK,
    "NodeService/StayUp": ADMIN,
    "NodeService/Shutdown": ADMIN,
    "NodeService/CreateToken": ADMIN,
    "NodeService/RevokeToken": ADMIN,
    "NodeService/ListTokens": ADMIN,
    "PlannerService/GetGoal": READ,
    "PlannerService/ListGoals": READ,
    "PlannerService/WatchGoal": READ,
    "PlannerService/GetChanges": READ,
    "PlannerService/GetJournal": READ,
    "PlannerService/GetLog": READ,
    "PlannerService/FindMissingBlobs": WORK,
    "PlannerService/PutBlobs": WORK,
    "PlannerService/ReviseSnapshot": WORK,
    "PlannerService/SubmitGoal": WORK,
    "PlannerService/CancelGoal": WORK,
    "PlannerService/SupplyKeys": WORK,
    "PlannerService/ReportUse": WORK,
    "SandboxService/Run": WORK,
    "EvaluatorService/HoldTests": WORK,
    "EvaluatorService/ReleaseTests": WORK,
    "MemoryService/Recall": READ,
    "MemoryService/GetCapsule": READ,
    "MemoryService/GetDigest": READ,
    "MemoryService/GetMemory": READ,
    "MemoryService/ListMemories": READ,
    "MemoryService/ListGroups": READ,
    "MemoryService/Explore": READ,
    "MemoryService/ListConflicts": READ,
    "MemoryService/FindProject": READ,
    "MemoryService/PrepareEmbedder": READ,
    "MemoryService/GetOverview": READ,
    "MemoryService/Remember": WORK,
    "MemoryService/Import": WORK,
    "MemoryService/Forget": WORK,
    "MemoryService/Reinforce": WORK,
    "MemoryService/SetLink": WORK,
    "MemoryService/ResolveConflict": WORK,
    "MemoryService/AssignProject": WORK,
    "MemoryService/MergeProjects": WORK,
    "MemoryService/Migrate": ADMIN,
    "MemoryService/Rebuild": ADMIN,
    "ChatService/ListChats": READ,
    "ChatService/GetChat": READ,
    "ChatService/GetHealth": READ,
    "ChatService/Say": WORK,
    "ChatService/StopAnswer": WORK,
    "ChatService/RecordGoal": WORK,
    "ChatService/DeleteChat": WORK,
    "DreamService/ListDreams": READ,
    "DreamService/ListSchemas": READ,
    "DreamService/GetSchema": READ,
    "DreamService/GetProgress": READ,
    "DreamService/StartDream": WORK,
    "DreamService/Learn": WORK,
    "DreamService/RetireSchema": WORK,
    "ExperimentService/GetExperiment": READ,
    "ExperimentService/ListExperiments": READ,
    "ExperimentService/ListVariants": READ,
    "ExperimentService/CreateExperiment": ADMIN,
    "ExperimentService/AdvanceExperiment": ADMIN,
    "ExperimentService/ReadBlobs": ADMIN,
    "ExperimentService/CreateVariant": ADMIN,
    "ExperimentService/AdvanceVariant": ADMIN,
    "ExperimentService/RollBack": ADMIN,
    # Another client may perform an action, with its own user's files. So even asking for one needs `admin`.
    "TrustService/ListPermissions": READ,
    "TrustService/GetAction": READ,
    "TrustService/ListActions": READ,
    "TrustService/SetPermission": ADMIN,
    "TrustService/RequestAction": ADMIN,
    "TrustService/DecideAction": ADMIN,
    "TrustService/ClaimAction": ADMIN,
    "TrustService/FinishAction": ADMIN,
    # MCP servers run as the owner, outside the sandbox, and even a listing starts them.
    "ToolService/ListTools": ADMIN,
    "ToolService/GetTool": ADMIN,
    "ToolService/RunTool": ADMIN,
    "ToolService/ForgeTool": ADMIN,
    "ToolService/InstallSkill": ADMIN,
    "ToolService/RemoveTool": ADMIN,
    "MindService/GetMind": READ,
    "MindService/ListWatches": READ,
    "MindService/Tick": ADMIN,
    "MindService/EndQuarantine": ADMIN,
    "MindService/WatchRepo": ADMIN,
    "MindService/Unwatch": ADMIN,
    "MindService/GetErrands": ADMIN,
    "MindService/ReportCommit": ADMIN,
    "PeerService/ListPeers": READ,
    "PeerService/ListPeerEvents": READ,
    "PeerService/Invite": ADMIN,
    "PeerService/Join": ADMIN,
    "PeerService/Share": ADMIN,
    "PeerService/Sync": ADMIN,
    "PeerService/UpdatePeer": ADMIN,
    "PeerService/Revoke": ADMIN,
    "PeerService/Purge": ADMIN,
    "PeerService/RotateKey": ADMIN,
    "PeerService/Lend": ADMIN,
    "PeerService/CheckLender": ADMIN,
}

# For a refusal, since whoever typed a command does not know its methods. The first that fits counts.
_DEEDS = {
    "Token": "managing tokens",
    "Model": "using the node's models",
    "NodeService": "starting or stopping the node",
    "CancelGoal": "cancelling a goal",
    "ReportUse": "recording the use of a patch",
    "PlannerService": "running a goal",
    "SandboxService": "running a command",
    "EvaluatorService": "sending hidden tests",
    "Migrate|Rebuild": "rebuilding memory",
    "MemoryService": "changing memory",
    "ChatService": "chatting",
    "DreamService": "changing what is learned",
    "ExperimentService": "running or exporting an experiment",
    "SetPermission": "setting a permission",
    "TrustService": "requesting or deciding an action",
    "ToolService": "using tools",
    "MindService": "directing the mind and its watches",
    "CheckLender": "sending a goal to a peer",
    "PeerService": "managing peers",
}


def require_role(token: NamedToken, method: str) -> None:
    if token.role < (needed := ROLES.get(method, ADMIN)):
        deed = next((deed for methods, deed in _DEEDS.items() if re.search(methods, method)), "this call")
        raise needs_role(needed, token, f"{deed} ({method})")


def refuse_other_fields(token: NamedToken, message: Message, open_fields: str) -> None:
    """As with methods, a field needs `admin` until someone has thought about it and listed it."""
    for field, _ in message.ListFields():
        if field.name not in open_fields.split():
            raise needs_role(ADMIN, token, f"{message.DESCRIPTOR.name}.{field.name}")


def needs_role(needed: Role.ValueType, token: NamedToken, what: str, advice: str = "") -> InputError:
    role, held = enum_name(Role, needed), enum_name(Role, token.role)
    return InputError(
        PERMISSION_DENIED,
        f"{what} needs the role {role}, and the token {token.name} has the role {held}\n"
        + (advice or f"Use a token that was made with `genesis token create NAME --role {role}`."),
    )


def needs_all_projects(token: NamedToken, what: str, advice: str = "") -> InputError:
    return InputError(
        PERMISSION_DENIED,
        f"{what} is out of reach of the token {token.name}, which is limited to {', '.join(token.projects)}\n"
        + (advice or "Use a token that was made without --project."),
    )


def bad_token() -> InputError:
    advice = (
        "An admin makes one with `genesis token create`. "
        "Put it in GENESIS_TOKEN, or send `authorization: Bearer TOKEN`."
    )
    return InputError("bad_token", f"the token is missing, wrong or revoked\n{advice}")
