"""Files that exist to hold secrets, known by their names."""

import re

_DOTENV = r"\.env([._-][^/]*)?|[^/]+\.env|\.envrc|\.flaskenv|\.dev\.vars"
_NAMES = (
    _DOTENV,
    r"id_(rsa|dsa|ecdsa|ed25519)[^/.]*|[^/]+\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx)",
    r"[._]netrc|\.(npmrc|pypirc|pgpass|my\.cnf|htpasswd|git-credentials|dockercfg|s3cfg|boto|vault-token)",
    r"([^/]*[._-])?(secrets?|credentials)(\.[\w-]+)?\.(json|ya?ml|toml|ini|cfg|conf|properties|csv|txt)",
    r"\.?credentials|\.secrets?|(client_secret|service[_-]?account)[^/]*\.json|[^/]*accessKeys\.csv",
    r"[^/]+\.(tfvars(\.json)?|tfstate(\.backup)?)|([^/]*\.)?kubeconfig|\.docker/config\.json",
    r"\.azure/[^/]*(token|secret|principal)[^/]*",
    r"(\.ssh|\.aws|\.gnupg|\.kube|\.config/gcloud|\.secrets)/.+|secrets/(?-i:[a-z0-9_-]+)(\.txt)?",
)
_SECRET = re.compile(rf"(?:^|/)(?:{'|'.join(_NAMES)})$", re.IGNORECASE)
# A quick first look, since a snapshot may have 200,000 paths.
_HINT = re.compile(
    r"^\.|/\.|id_|netrc|secret|credential|account|accesskeys|kubeconfig|\.(?:env|p[e81fp]|k[ed]|jks|tf)"
)
_HARMLESS = re.compile(
    r"(^|[._-])(example|sample|template|tmpl|tpl|dist|defaults|schema)([._-]|$)"
    r"|\.(pub|md|py|[cm]?[jt]s)$|(cert|chain|bundle|public|pubkey|\bca\b|\bpub\b)(?!.*key).*\.pem$",
    re.IGNORECASE,
)
_SECTION = re.compile(r"^(?=diff --git |--- .*\n\+\+\+ .*\n@@ )", re.MULTILINE)
_HEADER = re.compile(r"diff --git .*\n|--- .*\n\+\+\+ .*\n")
_PATH_IN_HEADER = re.compile(r'[ "][ab]/(.+?)(?=["\t\n]| "?b/)')


def is_secret_file(path: str) -> bool:
    if not (_HINT.search(path.lower()) and _SECRET.search(path)):
        return False
    name = path.rpartition("/")[2]
    # A key is often named after its host, such as example.com.
    return name.lower().endswith((".key", "key.pem", ".com.pem")) or not _HARMLESS.search(name)


def is_dotenv(path: str) -> bool:
    return bool(re.fullmatch(_DOTENV, path.rpartition("/")[2], re.IGNORECASE))


def without_secret_files(patch: str) -> str:
    """A diff in which these files are named, but their lines are left out."""
    sections = []
    for section in _SECTION.split(patch):
        header = found[0] if (found := _HEADER.match(section)) else ""
        is_secret = any(map(is_secret_file, _PATH_IN_HEADER.findall(header)))
        sections.append(f"{header}[not shown: the file holds secrets]\n" if is_secret else section)
    return "".join(sections)
