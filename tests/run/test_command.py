"""The command itself: its arguments, its output, and how it ends."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from running import SMALL, run, run_text, write_script


def wavecast(binary, *words):
    return subprocess.run([binary, *words], capture_output=True, text=True)


@pytest.fixture
def recorded(monkeypatch):
    """Puts a Python in place that prints a step which is already recorded, and its arguments."""

    def answer_with(step):
        Path("recorded.json").write_text(json.dumps(step))
        Path("python").write_text('#!/bin/sh\necho "$@" >&2\ncat recorded.json\n')
        Path("python").chmod(0o755)
        monkeypatch.setenv("WAVECAST_PYTHON_EXECUTABLE", "./python")

    return answer_with


def test_it_predicts_a_script_and_saves_a_step_that_plan_can_use(binary, monkeypatch):
    monkeypatch.setenv("WAVECAST_PYTHON_EXECUTABLE", sys.executable)
    Path("project").mkdir()
    Path("project/helper.py").write_text(SMALL)
    Path("project/train.py").write_text(
        "from helper import *\nprint(__name__, sys.argv)\nos.system('echo chatter')\n"
        "while True: update()"
    )
    ours = ["--to", "l4", "--format", "json", "--output", "step.json"]
    done = wavecast(binary, "run", *ours, "project/train.py", "--to", "x", "--help", "--", "plan")
    assert done.returncode == 0, done.stderr
    assert "__main__ ['project/train.py', '--to', 'x', '--help', '--', 'plan']" in done.stderr
    assert json.loads(done.stdout) == json.loads(
        wavecast(binary, "predict", "step.json", *ours[:4]).stdout
    )
    assert "4 a step" in wavecast(binary, "plan", "step.json", "--samples", "1M").stdout


def test_it_has_every_option_of_predict(binary):
    def options(command):
        return set(re.findall(r"^  (--[\w-]+)", wavecast(binary, command, "--help").stdout, re.M))

    assert options("run") - options("predict") == {"--output", "--track", "--timeout"}
    assert options("predict") <= options("run")


def test_the_scripts_layout_yields_to_options_and_its_loader_is_judged(binary, recorded):
    step = run_text(SMALL, "while True: update()").step
    step["provenance"] |= {
        "gpus": "4",
        "strategy": "zero1",
        "loader_ms": "50",
        "loader_workers": "2",
    }
    recorded(step)

    def predicted(*options):
        done = wavecast(binary, "run", "--to=l4", "--format=json", *options, "-m", "train", "-x")
        assert done.returncode == 0 and " -- -m train -x\n" in done.stderr, done.stderr
        return json.loads(done.stdout)["predictions"][0], done.stderr

    first, messages = predicted()
    assert (first["layout"]["dp"], first["layout"]["strategy"]) == (4, "zero1")
    assert (
        f"keep up: {-(-50 // first['step_ms']):.0f} for l4. The script has 2. With too" in messages
    )
    other, messages = predicted("--gpus=2", "--strategy=ddp", "--batch=8", "--timeline=t.json")
    assert [other["layout"][key] for key in ("dp", "strategy", "batch")] == [2, "ddp", 8]
    assert "one worker 100.0 ms" in messages and Path("t.json").exists()


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ([], "name a script"),
        (["--lr", "3", "train.py"], "unknown option '--lr'"),
        (["--lora", "8", "train.py"], "a script builds its own"),
        (["--output", "train.py", "train.py"], "Give --output another file"),
        (["--to", "h1000", "train.py"], "h1000"),
    ],
)
def test_a_mistake_is_told_before_the_script_runs(binary, recorded, words, error):
    recorded({})
    done = wavecast(binary, "run", *words)
    assert done.returncode == 2 and error in done.stderr and "wavecast._script" not in done.stderr


def test_a_module_runs_as_main():
    Path("project").mkdir()
    Path("project/helper.py").write_text(SMALL)
    Path("project/train.py").write_text(
        "from .helper import *\nwhile __name__ == '__main__': update()"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path.cwd())  # As `python -m` does.
        assert run("-m", "project.train").step["name"] == "project.train"


@pytest.mark.parametrize(
    ("line", "status", "error"),
    [
        ("sys.exit(3)", 2, "train.py:10: the script exited with status 3 here, before any update"),
        (
            "update()",
            2,
            "train.py:10: the script ended here, after too few updates (1). It takes 2.",
        ),
        ("os._exit(0)", 2, "train.py:10: the script ended here"),
        ("model(torch.ones(3, 3).cuda())", 2, "train.py:10: RuntimeError: "),
        ("import nowhere", 3, "train.py:10: No module named 'nowhere'. Install it"),
        ("def", 2, "invalid syntax (train.py, line 10)"),
        ("while True: pass", 2, "train.py:10: the script is here, and has made no update for 2 s"),
        (
            "import threading; t = threading.Thread(target=update); t.start(); t.join()",
            2,
            "train.py:5: another thread uses the GPU",
        ),
    ],
)
def test_a_script_without_updates_is_told_where_it_was(line, status, error):
    done = run_text(SMALL, line, options=["--timeout=2"] if "while" in line else [])
    assert done.status == status and error in done.messages and not done.output


def test_what_is_no_script_is_refused():
    assert "train.py: no such file" in run("train.py").messages
    assert "without torchrun" in run("torchrun", "train.py").messages
    assert "No module named nowhere" in run("-m", "nowhere").messages


def test_ctrl_c_ends_a_script_that_would_train_on(binary, monkeypatch):
    monkeypatch.setenv("WAVECAST_PYTHON_EXECUTABLE", sys.executable)
    script = write_script(
        """
        import signal, time
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        print("waiting")
        time.sleep(600)
        """
    )
    with subprocess.Popen([binary, "run", script], stderr=subprocess.PIPE, text=True) as command:
        assert "waiting\n" in iter(command.stderr.readline, "")
        command.send_signal(signal.SIGINT)
        command.communicate(timeout=60)  # Until the script too has closed its stderr.
    assert command.returncode == -signal.SIGINT
