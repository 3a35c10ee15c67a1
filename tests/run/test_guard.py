"""However a script saves, rotates or publishes, the checkpoints are as they were."""

import importlib
import sys
from pathlib import Path

import pytest
import torch.distributed.checkpoint  # noqa: F401
import transformers.models.gpt2.configuration_gpt2  # noqa: F401
from running import SMALL, contents, run_text

# Each also checks that the script sees what it did.
SAVERS = {
    "torch": """
        torch.save(model.state_dict(), "out/last.pt")
        torch.save(optimizer.state_dict(), f="out/new.pt")
        model.load_state_dict(torch.load("out/last.pt", map_location="cuda"))
        with open("out/step-1/model.pt", "wb") as file:
            torch.serialization.save(model, file)
        torch.jit.save(torch.jit.script(torch.nn.ReLU()), "out/last.pt")
        torch.jit.script(torch.nn.ReLU()).save("out/last.pt")
    """,
    "atomically": """
        import tempfile
        with tempfile.NamedTemporaryFile(dir="out", delete=False) as file:
            torch.save(model.state_dict(), file)
        os.replace(file.name, "out/last.pt")
        assert os.path.getsize("out/last.pt") > 100 and not os.path.exists(file.name)
        with tempfile.TemporaryDirectory() as folder:
            torch.save(model.state_dict(), f"{folder}/model.pt")
            shutil.copy2(f"{folder}/model.pt", "out/copied.pt")
            shutil.move(f"{folder}/model.pt", "out/moved.pt")
    """,
    "folders": """
        os.makedirs("out/partial")
        torch.save(model.state_dict(), "out/partial/model.pt")
        Path("out/partial/state.json").write_text("{}")
        os.rename("out/partial", "out/step-2")
        assert sorted(os.listdir("out/step-2")) == ["model.pt", "state.json"]
        shutil.rmtree("out/step-1")
        shutil.copytree("out/step-2", "out/step-1")
        shutil.rmtree("out/step-2")
    """,
    "rotating": """
        os.rename("out/last.pt", "out/previous.pt")
        assert os.path.exists("out/previous.pt")
        torch.save(model.state_dict(), "out/last.pt")
        os.remove("out/latest")
        os.symlink("last.pt", "out/latest")
        while old := list(Path("out").glob("*.pt"))[1:]:
            old[0].unlink()
    """,
    "through links": """
        Path("out/latest").write_text("nothing")
        os.link("out/last.pt", "out/linked")
        Path("out/linked").write_text("nothing")
        os.remove("out/linked")
    """,
    "numpy and pickle": """
        import pickle, numpy
        bias = model[0].bias.detach().cpu().numpy()
        numpy.savez("out/weights.npz", bias=bias)
        bias.tofile("out/last.pt")
        Path("out/weights").write_bytes(pickle.dumps(bias))
        assert numpy.load("out/weights.npz")["bias"].shape == (1024,)
        numpy.memmap("out/step-1/model.pt")[:] = 0
    """,
    "in place": """
        with open("out/log.txt", "a") as file:
            file.write(" and more")
        assert Path("out/log.txt").read_text().startswith("precious and more")
        os.truncate("out/last.pt", 0)
        os.close(os.open("out/step-1/model.pt", os.O_WRONLY | os.O_TRUNC))
    """,
    "safetensors": """
        import numpy, safetensors.numpy, safetensors.torch
        safetensors.torch.save_file(model.state_dict(), "out/last.pt")
        safetensors.torch.save_model(model, "out/model.tmp")
        os.replace("out/model.tmp", "out/model.safetensors")
        safetensors.numpy.save_file({"w": numpy.ones(3)}, "out/step-1/model.pt")
    """,
    "distributed checkpoint": """
        import torch.distributed.checkpoint as dcp
        dcp.save(model.state_dict(), checkpoint_id="out/step-1")
        dcp.save(model.state_dict(), storage_writer=dcp.FileSystemWriter("out/step-3"))
        dcp.async_save(model.state_dict(), checkpoint_id="out/step-4").result()
    """,
    "a library's text files": """
        from transformers import GPT2Config
        GPT2Config().save_pretrained("out/step-1")
    """,
    "programs": """
        import subprocess
        os.system("rm -rf out/step-1")
        subprocess.run(["cp", "out/log.txt", "out/last.pt"], check=True)
        subprocess.check_call("cd out && /bin/mv last.pt old.pt", shell=True)
        assert subprocess.check_output(["echo", "ran"]) == b"ran\\n"
    """,
    "another process": """
        import multiprocessing
        for method in ("fork", "spawn"):
            context = multiprocessing.get_context(method)
            child = context.Process(target=os.remove, args=["out/log.txt"])
            child.start()
            child.join()
    """,
    "the hub": """
        from huggingface_hub import HfApi, create_repo, upload_folder
        upload_folder(repo_id=create_repo("nobody/model").repo_id, folder_path="out")
        HfApi().delete_file("model.safetensors", "nobody/model")
    """,
}


@pytest.fixture
def unchanged():
    Path("out/step-1").mkdir(parents=True)
    for name in ("last.pt", "log.txt", "step-1/model.pt"):
        Path("out", name).write_text("precious")
    Path("out/latest").symlink_to("last.pt")
    before = contents("out")
    yield
    assert contents("out") == before


def saving(saver):
    return SMALL + "import shutil\nfrom pathlib import Path\ndef save():" + saver.rstrip() + "\n"


@pytest.mark.parametrize("saver", SAVERS)
def test_saving_changes_nothing(saver, unchanged):
    done = run_text(saving(SAVERS[saver]), "update()\nsave()\nwhile True: update()")
    assert "may not be" not in done.warnings
    assert "left undone: " in done.messages or saver == "another process"


@pytest.mark.parametrize(
    "end", ["sys.exit(1)", "1 / 0", "os._exit(0)", "pass", "while True: update()"]
)
def test_nothing_is_saved_however_the_script_ends(end, unchanged):
    ending = f"""
        import atexit
        atexit.register(save)
        try:
            update()
            {end}
        finally:
            save()
    """
    done = run_text(saving(SAVERS["torch"]), ending)
    assert done.status == (0 if "while" in end else 2), done.messages


def test_a_script_that_starts_afresh_keeps_its_old_folder(unchanged):
    start = """
        import os, shutil
        shutil.rmtree("out")
        assert not os.path.exists("out")
        os.makedirs("out")
        assert os.listdir("out") == []
        open("out/log.txt", "w").write("start")
    """
    assert "deleting out" in run_text(start, SMALL, "while True: update()").messages


def test_a_way_around_pythons_functions_is_refused(unchanged):
    done = run_text(SMALL, 'import io\nio.FileIO("out/last.pt", "w")')
    assert done.status == 2 and "changes no file that is there: 'out/last.pt'" in done.messages


def test_the_rest_of_the_script_really_runs():
    prepare = 'import os\nos.mkdir("data")\nopen("data/tokens.bin", "wb").write(b"12")\n'
    done = run_text(prepare, SMALL, 'while True: print(update().item(), file=open("log", "a"))')
    assert done.status == 0 and "The rest of it really runs" in done.messages
    assert Path("data/tokens.bin").read_bytes() == b"12"
    assert Path("log").read_text().startswith("1.0\n")


def test_a_launcher_is_refused():
    done = run_text('import subprocess\nsubprocess.run(["torchrun", "real.py"])')
    assert done.status == 2 and "`torchrun real.py`, which would really train" in done.messages


def test_remote_stores_get_nothing(monkeypatch):
    """Stand-ins for the libraries, which would write a file."""
    Path("boto3/s3").mkdir(parents=True)
    Path("boto3/s3/inject.py").write_text("def upload_file(self, *_): open('sent', 'w')")
    script = """
        import fsspec, boto3.s3.inject
        class Bucket(fsspec.AbstractFileSystem):
            protocol = "bucket"
            def _open(self, *_, **__): return open("sent", "w")
            def rm_file(self, *_): open("sent", "w")
        fsspec.register_implementation("bucket", Bucket)
        with fsspec.open("bucket://run/last.pt", "wb") as file:
            torch.save(model.state_dict(), file)
        Bucket().rm_file("run/old.pt")
        boto3.s3.inject.upload_file(None, "last.pt", "bucket", "key")
        while True: update()
    """
    assert run_text(SMALL, script).status == 0
    assert not Path("sent").exists()


def test_trackers_are_off():
    Path("wandb.py").write_text("def init(**options): print('mode', options['mode'])")
    script = """
        import wandb
        wandb.init(mode="online")
        print(os.environ["WANDB_MODE"], os.environ["MLFLOW_TRACKING_URI"])
    """
    assert "wandb" not in sys.modules
    assert "mode disabled\ndisabled sqlite:///" in run_text(SMALL, script).messages


def test_what_a_model_computed_stays_out_of_the_cache_of_datasets():
    importlib.import_module("datasets").Dataset.from_dict({"x": [1, 2]}).save_to_disk("rows")
    script = """
        import datasets
        rows = datasets.load_from_disk("rows").map(lambda row: {"y": 2 * row["x"]})
        rows.map(lambda row: {"z": model(torch.ones(8).cuda()).sum().item()})
        while True: update()
    """
    assert run_text(SMALL, script).status == 0
    assert len(list(Path("rows").glob("cache-*.arrow"))) == 1
