"""Which update is kept, and what is learnt of its input."""

import json
import textwrap
from pathlib import Path

import pytest
import torch
from running import SMALL, forked, run_text

pytestmark = pytest.mark.filterwarnings("ignore::wavecast.WavecastWarning")

LANGUAGE = """
    import itertools, torch
    model = torch.nn.Sequential(torch.nn.Embedding(100, 8), torch.nn.Linear(8, 8)).cuda()
    optimizer = torch.optim.SGD(model.parameters())
    def update(*shape):
        model(torch.zeros(shape, dtype=torch.long).cuda()).sum().backward()
        optimizer.step()
"""
LOADER = """
    import time
    class Rows(torch.utils.data.Dataset):
        def __len__(self): return 1000
        def __getitem__(self, index):
            assert torch.utils.data.get_worker_info().id == 0 and self.opened
            time.sleep(0.005)
            return torch.ones(8)
    def start(_): torch.utils.data.get_worker_info().dataset.opened = True
    loader = torch.utils.data.DataLoader(Rows(), 4, num_workers=3, worker_init_fn=start)
"""


def test_evaluation_logging_and_a_short_batch_are_passed_over():
    script = """
        for index in range(100):
            loss = update(3 if index == 1 else 4)
            if index == 3:
                loss.item()
            if index == 2:
                with torch.no_grad():
                    model(torch.ones(4, 8).cuda())
    """
    done = run_text(SMALL, script)
    assert done.facts["batch"] == "4"
    assert (done.count("addmm", "forward"), done.count("copy_to_host")) == (2, 0)
    assert "Lengths vary" not in done.warnings


def test_it_stops_a_script_that_catches_everything():
    done = run_text(SMALL, "while True:\n  try: update()\n  except BaseException: print('caught')")
    assert done.count("addmm", "forward") == 2 and "caught" not in done.messages


def test_of_lengths_that_vary_it_takes_the_mean_and_says_so():
    done = run_text(LANGUAGE, "for length in itertools.cycle([10, 20, 90, 40]): update(2, length)")
    assert (done.facts["batch"], done.facts["tokens_per_step"]) == ("2", "80")
    assert "16 updates had 20 to 180 tokens, 80 on average" in done.warnings


def test_the_batch_of_a_model_that_takes_the_sequence_first():
    recurrent = """
        class Words(torch.nn.LSTM):
            def forward(self, x): return super().forward(x)[0]
        model[1] = Words(8, 8).cuda()
        while True: update(35, 20)
    """
    facts = run_text(LANGUAGE, recurrent).facts
    assert (facts["batch"], facts["tokens_per_step"]) == ("20", "700")


def test_a_critic_may_step_several_times_in_an_update():
    script = """
        other = torch.nn.Linear(7, 7).cuda()
        for_other = torch.optim.SGD(other.parameters())
        unused = torch.optim.SGD(model.parameters())
        for index in range(1000):
            update()
            if index % 5 == 0:
                other(torch.ones(4, 7).cuda()).sum().backward()
                for_other.step()
    """
    assert run_text(SMALL, script).count("addmm", "forward") == 5 * 2 + 1


def test_a_gan_may_freeze_each_half_in_turn_and_use_legacy_tensors():
    script = """
        torch.set_default_tensor_type(torch.cuda.FloatTensor)
        other = torch.nn.Linear(7, 7)
        for_other = torch.optim.SGD(other.parameters())
        while True:
            model.requires_grad_(True), other.requires_grad_(False)
            update()
            model.requires_grad_(False), other.requires_grad_(True)
            other(torch.cuda.FloatTensor(4, 7) + torch.cuda.LongTensor([1])).sum().backward()
            for_other.step()
    """
    assert run_text(SMALL, script).count("addmm", "forward") == 2 + 1


def test_an_optimizer_that_never_steps_is_named():
    later = "later = torch.optim.SGD(torch.nn.Linear(7, 7).parameters())\nwhile True: update()"
    done = run_text(SMALL, later)
    assert done.count("addmm", "forward") == 2
    assert "train.py:7: another optimizer (SGD) did not step" in done.warnings


def test_it_resumes_from_a_checkpoint():
    save = """
        update()
        states = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
        torch.save({**states, "random": torch.get_rng_state(), "update": 7}, "last.pt")
    """
    forked(lambda: exec(SMALL.replace(".cuda()", "") + textwrap.dedent(save), {}))
    resume = """
        saved = torch.load("last.pt", map_location="cuda:0")
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        torch.set_rng_state(saved["random"].cpu())
        assert saved["update"] == 7
    """
    resumed = run_text(SMALL, resume, "while True: update()").step
    assert resumed["ops"] == run_text(SMALL, "while True: update()").step["ops"]


def test_the_loader_is_timed_for_real():
    done = run_text(SMALL, LOADER, "for batch in loader: update(len(batch))")
    assert float(done.facts["loader_ms"]) >= 4 * 5 and done.facts["loader_workers"] == "3"
    assert not done.warnings


def test_it_says_when_the_model_sees_other_samples_than_are_loaded():
    done = run_text(SMALL, LOADER, "for batch in loader: update(2 * len(batch))")
    assert "An update loads 4 samples, but the model sees 8" in done.warnings


def test_from_pretrained_reads_no_weights():
    """The file has holes in their place, so it takes no room."""
    from transformers import AutoModelForCausalLM, LlamaConfig

    config = LlamaConfig(num_hidden_layers=1)
    config.save_pretrained("llama")
    with torch.device("meta"):
        weights = AutoModelForCausalLM.from_config(config).state_dict()
    header, end = {}, 0
    for name, weight in weights.items():
        start, end = end, end + 2 * weight.numel()
        header[name] = {"dtype": "BF16", "shape": list(weight.shape), "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with Path("llama/model.safetensors").open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(8 + len(text) + end)
    script = """
        import resource, torch, transformers
        before_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        model = transformers.AutoModelForCausalLM.from_pretrained("llama", dtype=torch.float32)
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_kb < 200_000
        optimizer = torch.optim.SGD(model.cuda().parameters())
        tokens = torch.zeros(2, 16, dtype=torch.long, device="cuda")
        while True:
            model(tokens, labels=tokens).loss.backward()
            optimizer.step()
    """
    assert run_text(script).step["memory"]["parameter_bytes"] == 2 * end


def test_tracking_runs_real_updates_and_saves_nothing():
    """As for `track`, the CPU stands in for the GPU."""
    script = """
        for index in range(1, 100):
            print("update", index, "of many")
            update()
            torch.save(model.state_dict(), "last.pt")
    """
    done = run_text(SMALL.replace(".cuda()", ""), script, options=["--track=cpu"])
    assert (done.step["source"], done.facts["batch"]) == ("track", "4")
    assert "update 24 " in done.messages and "update 25 " not in done.messages
    assert done.count("linear", "forward") == 2 and done.predict().step_ms > 0
    assert not Path("last.pt").exists()
