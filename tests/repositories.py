"""Small git repositories, related or not."""

import subprocess


def git(folder, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@t", *map(str, arguments)]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def commit(folder):
    with (folder / "README").open("a") as readme:
        readme.write(f"{folder}\n")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "More")


def repository(folder, commits=2, origin=None):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-b", "main")
    for _ in range(commits):
        commit(folder)
    if origin:
        git(folder, "remote", "add", "origin", origin)
    return folder


def clone(source, folder, *options, origin=None):
    """`origin` makes it look as if it came from there."""
    git(source, "clone", *options, source.as_uri(), folder)
    if origin:
        git(folder, "remote", "set-url", "origin", origin)
    return folder
