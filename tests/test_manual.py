"""The manual's links lead somewhere, and it names every page, command and setting."""

import re
from pathlib import Path

from genesis_cluster.config import Settings
from genesis_cluster.frontends.cli.commands import COMMANDS

ROOT = Path(__file__).parents[1]
README, PAGES = ROOT / "README.md", sorted(ROOT.glob("docs/**/*.md"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in (README, *PAGES)
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == set()


def test_the_reference_names_every_command_and_setting():
    reference = prose(ROOT / "docs/cli.md")
    names = [*COMMANDS, *(re.sub(r"^vllm_.*", "vllm_*", name) for name in Settings.model_fields)]
    assert [name for name in names if not re.search(f"`{re.escape(name)}[` ]", reference)] == []
