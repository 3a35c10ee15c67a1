"""Runs scripts in forks of the tests' process, which has imported the libraries once."""

import json
import os
import sys
import tempfile
import textwrap
import traceback
from dataclasses import dataclass
from pathlib import Path

import wavecast
from wavecast._capture import capture_document
from wavecast._script import captured, command, distributed, guard  # noqa: F401

SCRIPTS = Path(__file__).parent / "scripts"

# The start of a small script, which goes on to call `update()`.
SMALL = """\
import os, sys, torch
model = torch.nn.Sequential(torch.nn.Linear(8, 1024), torch.nn.Linear(1024, 512)).cuda()
optimizer = torch.optim.Adam(model.parameters())
def update(rows=4):
    loss = model(torch.ones(rows, 8).cuda()).sum()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss
"""


@dataclass
class Done:
    status: int
    output: str
    messages: str

    @property
    def step(self):
        assert self.status == 0, self.messages
        return json.loads(self.output)

    @property
    def facts(self):
        return self.step["provenance"]

    @property
    def warnings(self):
        return "\n".join(self.step["warnings"])

    def count(self, name, phase=None):
        return sum(
            op["name"] == name and phase in (None, op.get("phase", "forward"))
            for op in self.step["ops"]
        )

    def predict(self, **options):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "step.json")
            file.write_text(json.dumps(self.step))
            return wavecast.load(file).predict("h100-sxm", **options)


def forked(function):
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        if (child := os.fork()) == 0:
            try:
                os.dup2(output.fileno(), 1)
                os.dup2(messages.fileno(), 2)
                sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
                function()
                sys.stdout.flush()
                os._exit(0)
            finally:
                traceback.print_exc()
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        output.seek(0)
        messages.seek(0)
        return Done(status, output.read(), messages.read())


def run(*script, options=()):
    return forked(lambda: command.main(["--timeout=60", *options, "--", *map(str, script)]))


def write_script(*parts):
    Path("train.py").write_text("".join(textwrap.dedent(part).lstrip("\n") for part in parts))
    return "train.py"


def run_text(*parts, options=()):
    return run(write_script(*parts), options=options)


def capture(make_step):
    return forked(lambda: json.dump(capture_document(make_step), sys.stdout))


def contents(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in Path(folder).rglob("*")
    }
