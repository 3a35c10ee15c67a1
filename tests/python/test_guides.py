"""Runs every fenced block of the guides: the shell's in one script, then Python's in another."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# What each guide's text promises its reader.
EXPECTED = {
    "fine-tuning.md": ["h100-sxm       no ", "l4             yes ", "Cheapest within the limits: "],
    "training-time.md": ["Cheapest: ", "Fastest: ", "\nlate ", "North", "fits is unknown"],
    "planning-script.md": ["48 h: ", "6 h: 8 x ", "0.1 h: nothing is fast enough", " instead of "],
    "querying.md": [
        "weights_mb",
        "predicted_ms\ngb",
        "768x3072",
        "\nh200,",
        "resnet50: 10 million samples",
    ],
}


@pytest.mark.parametrize("guide", sorted(path.name for path in ROOT.glob("docs/guides/*.md")))
def test_a_guides_commands_work(guide, binary, tmp_path):
    interpreters = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
    blocks = FENCE.findall((ROOT / "docs/guides" / guide).read_text())
    assert {language for language, _ in blocks} <= set(interpreters)
    environment = {
        **os.environ,
        "PATH": f"{binary.resolve().parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "python"),
    }
    output = ""
    for language, interpreter in interpreters.items():
        script = "\n".join(code for kind, code in blocks if kind == language)
        done = subprocess.run(
            [*interpreter, script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        output += done.stdout
    for text in EXPECTED[guide]:
        assert text in output
