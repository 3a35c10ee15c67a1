"""The manual's links lead somewhere, and the README shows what its commands print."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SESSIONS = re.findall(
    r"^\$ wavecast (.*?)\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S
)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^) ]+)\)", page.read_text()):
        file, _, anchor = target.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = [
        (file.name, anchor)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}


@pytest.mark.parametrize(("command", "shown"), SESSIONS, ids=[words for words, _ in SESSIONS])
def test_the_readme_shows_what_a_command_prints(command, shown, binary, tmp_path):
    environment = os.environ | {"WAVECAST_DB": str(tmp_path / "store.db")}
    printed = subprocess.check_output([binary, *shlex.split(command)], env=environment, text=True)
    for part in shown.split("...\n"):
        assert part in printed
