import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
import wavecast
from wavecast import _results

ROOT = Path(__file__).parents[2]
TINY = ROOT / "tests/data/fixtures/workload-v1.json"
TABLE = "op,inputs,device,time_ms\nlinear,64x512 512x512,t4,0.02\nlinear,64x512 512x512,l4,0.01\n"

pytestmark = pytest.mark.filterwarnings("ignore::wavecast.WavecastWarning")


@pytest.fixture
def command(binary):
    return lambda *words: subprocess.run([binary, *words], capture_output=True, text=True)


def test_a_forecast_is_the_command_lines_in_every_format(command):
    forecast = wavecast.load(TINY).predict(["l4", "h200"], ops=True, tf32="on")
    words = ["predict", TINY, "--to", "l4,h200", "--ops", "--tf32", "on"]
    assert forecast.to_dict() == json.loads(command(*words, "--format", "json").stdout)
    assert forecast.to_csv() == command(*words, "--format", "csv").stdout
    assert f"{forecast}\n" == command(*words).stdout
    assert pickle.loads(pickle.dumps(forecast))[1] == forecast[1]


def test_the_declared_fields_are_those_of_the_json():
    forecast = wavecast.load(TINY).predict(["l4"], ops=True, gpus=1)
    (prediction,) = forecast
    origin = forecast.workload
    records = [
        prediction,
        prediction.phases,
        prediction.layout,
        prediction.ops[0],
        origin,
        origin.measured,
    ]
    records += [forecast.baseline, forecast.what_if, forecast.parallelism, prediction.memory]
    plan = wavecast.plan(TINY, "l4", steps=1)
    records += [plan[0], plan.total]
    records.append(wavecast.load("gpt2-small").predict(["l4"]).assumed)
    found = wavecast.explain("lstm", "h100-sxm")
    records += [found.parts[0], found.gpu, found.roofline[0], found.suggestions[0], found.together]
    assert {type(record) for record in records} == set(_results.Record.__subclasses__())
    for record in records:
        assert set(type(record).__annotations__) - {"warnings"} == set(record.to_dict())


def test_every_key_of_the_json_is_an_attribute():
    workload = wavecast.load(TINY)
    for result in (workload, workload.predict(["l4"]), workload.plan("l4", steps=1)):
        assert set(result.to_dict()) - {"schema"} <= set(vars(result))
    with pytest.raises(AttributeError, match="name cannot be set"):
        workload.name = "other"


def test_the_largest_batch_fits_and_the_next_does_not():
    workload = wavecast.load("lstm")
    largest = workload.predict("t4", largest_batch=True).largest_batch
    fits = [workload.predict("t4", batch=batch).fits for batch in (largest, largest + 1)]
    assert fits == ["yes", "tight"]


def test_one_gpu_gives_a_prediction_and_several_a_forecast():
    workload = wavecast.load("gpt2")
    one = workload.predict("NVIDIA H200")
    assert isinstance(one, wavecast.Prediction) and one.device == "h200"
    assert sum(one.phases.to_dict().values()) == pytest.approx(one.kernel_ms)
    assert workload.predict("h200,t4")[0] == workload.predict(["h200"])[0] == one
    everywhere = [prediction.device for prediction in workload.predict("all")]
    assert everywhere == [row["id"] for row in wavecast.devices()]
    assert len(workload.predict()) > 1


def test_errors_have_the_command_lines_messages(command):
    for words, call in (
        (["predict", "gpt3"], lambda: wavecast.load("gpt3")),
        (["predict", "gpt2", "--to", "a100"], lambda: wavecast.load("gpt2").predict("a100")),
        (["predict", "gpt2", "--models", "no"], lambda: wavecast.load("gpt2").predict(models="no")),
        (["query", "DROP VIEW workloads"], lambda: wavecast.query("DROP VIEW workloads")),
    ):
        with pytest.raises(wavecast.InputError) as raised:
            call()
        assert f"wavecast: error: {raised.value}".split() == command(*words).stderr.split()


def test_messages_name_keywords_where_the_commands_name_flags(command):
    with pytest.raises(wavecast.InputError, match='two GPUs: to="a100-sxm-80gb,h100-sxm"'):
        wavecast.compare("lstm")
    assert "two GPUs: --to a100-sxm-80gb,h100-sxm" in command("compare", "lstm").stderr

    with pytest.raises(wavecast.InputError, match="with tokens_per_step=, or plan with steps="):
        wavecast.plan(TINY, "l4", tokens=1)
    Path("two.csv").write_text(TABLE)
    with pytest.raises(wavecast.InputError, match="Pick one with from_=GPU"):
        wavecast.load("two.csv")

    plan = wavecast.plan("lstm", "p4", steps=1)
    assert "with prices=." in plan.workloads[0]["assumptions"][-1] in str(plan)
    words = ["plan", "lstm", "--to=p4", "--steps=1"]
    assert "with --prices." in command(*words).stdout
    assert plan.to_dict() == json.loads(command(*words, "--format=json").stdout)
    assert "with --prices." in plan.to_html()


def test_no_library_names_a_flag():
    sources = [
        path for folder in ("devices", "data", "predict") for path in (ROOT / folder).rglob("*.cpp")
    ]
    sources.remove(ROOT / "predict/plan/settings.cpp")  # Its flags are other programs'.
    assert sources
    assert [path.name for path in sources if re.search(r'".*--[a-z{]', path.read_text())] == []


def test_a_record_takes_on_the_fields_of_its_table():
    table = {"new_ms": ("ms", ""), "count": ("", ""), "inner_gb": ("GB", "nested")}

    class Row(_results.Prediction, table=table):
        pass

    row = Row({"new_ms": 1.5, "count": 2, "nested": {"inner_gb": 3}}, [])
    assert (row.new_ms, row.nested.inner_gb, row.units) == (1.5, 3, {"new_ms": "ms"})
    prediction = wavecast.load(TINY).predict("l4")
    assert (prediction.units["step_ms"], prediction.memory.units["weights_gb"]) == ("ms", "GB")


def test_bad_arguments_are_refused():
    workload = wavecast.load(TINY)
    with pytest.raises(wavecast.InputError, match="one GPU or more"):
        workload.predict([])
    with pytest.raises(wavecast.InputError, match="tf32='yes'"):
        workload.predict("l4", tf32="yes")
    with pytest.raises(wavecast.InputError, match="out of range"):
        workload.predict("l4", batch=10**30)
    with pytest.raises(TypeError, match="not int"):
        wavecast.load(3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda step: step.predict("l4", batch=2.5), "batch must be a whole number, not float"),
        (lambda step: step.predict("l4", gpus=[1, 8]), "gpus must be a whole number, not list"),
        (lambda step: step.predict("l4", db=3), "db must be a path"),
        (lambda step: step.plan(tokens=[1]), "tokens must be a string or a number, not list"),
        (lambda step: step.plan(steps=1, gpus="8"), "gpus must be a whole number, not str"),
        (lambda step: step.plan(steps=1, prices=3), "prices must be a path"),
        (lambda step: wavecast.plan([step, 3], steps=1), "inputs must be a workload or a path"),
        (lambda step: step.save(None), "path must be a path"),
        (lambda step: wavecast.capture(step), "takes a function, not Workload"),
    ],
)
def test_a_wrong_type_is_named(call, message):
    with pytest.raises(TypeError, match=message):
        call(wavecast.load(TINY))


def test_a_warning_is_issued_once_at_the_users_line_and_kept():
    with pytest.warns(wavecast.WavecastWarning) as caught:
        prediction = wavecast.load(TINY).predict("l4")
    assert [str(warning.message) for warning in caught] == prediction.warnings
    assert "These times are made up." in prediction.warnings
    assert {warning.filename for warning in caught} == {__file__}


def test_an_unreadable_store_costs_only_the_calibrations():
    Path("store.db").write_text("not a store, though long enough to have a header" * 9)
    workload = wavecast.load(TINY)
    assert "without calibrations" in " ".join(workload.predict("l4").warnings)
    assert "calibrations" not in " ".join(workload.predict("l4", calibration=False).warnings)


def test_a_saved_workload_loads_alike():
    workload = wavecast.load(TINY, from_="l4")
    workload.save("step.json")
    assert wavecast.load("step.json").to_dict() == workload.to_dict()
    assert (workload.origin, workload.measured.step_ms, workload.peak_bytes) == ("l4", 1.5, 2**20)


def test_a_pickled_workload_is_the_same_step():
    workload = wavecast.load(TINY, from_="l4")
    copy = pickle.loads(pickle.dumps(workload))
    workload.save("before.json")
    copy.save("after.json")
    assert Path("after.json").read_text() == Path("before.json").read_text()
    assert copy.predict(["t4"]) == workload.predict(["t4"]) != workload.predict(["h200"])


def test_the_store_is_shared_with_the_command(command):
    Path("ops.csv").write_text(TABLE)
    store = wavecast.Store()
    assert [row["outcome"] for row in store.add("ops.csv")] == ["added", "added"]
    assert store.add(wavecast.load(TINY), name="mine")[0]["workload"] == "mine"
    with pytest.raises(wavecast.InputError, match="mine"):
        store.add(wavecast.load("gpt2"), name="mine")

    sql = "SELECT workload, device, time_ms FROM op_times ORDER BY 1, 2, 3"
    assert store.query(sql).to_dict() == json.loads(command("query", sql, "--format=json").stdout)
    assert wavecast.load("ops", from_="l4").measured.kernel_ms == 0.01
    assert len(wavecast.Store("other.db").merge(store.path)) == 3


def test_users_text_stays_text():
    name = "<script>\x1b[2J"
    Path("step.json").write_text(
        json.dumps(json.loads(TINY.read_text()) | {"name": name, "warnings": [name]})
    )
    workload = wavecast.load("step.json")
    assert workload.name == name
    table = wavecast.query(f"SELECT '{name}' AS \"{name}\"")
    for result in (workload, workload.predict("l4"), workload.predict(["l4"]), table):
        html = result._repr_html_()
        assert "&lt;script&gt;" in html and "<script>" not in html
        assert "\x1b" not in html + repr(result)


def test_results_become_data_frames():
    pytest.importorskip("pandas")
    workload = wavecast.load(TINY)
    forecast = workload.predict(["l4", "t4"])
    assert list(forecast.to_pandas()["forward_ms"]) == [row.phases.forward_ms for row in forecast]
    assert list(workload.predict("l4", ops=True).to_pandas()["count"]) == [1, 2, 1]
    assert list(workload.to_pandas()["op"]) == ["conv2d", "conv2d", "view"]


def test_python_runs_on_while_a_file_is_read():
    """The writer is a Python thread, so a read that held the GIL would never end."""
    script = """
import os, threading, wavecast
load, done = wavecast.load, threading.Event()
os.mkfifo("pipe")
def feed():
    while not done.is_set():
        try:
            os.close(os.open("pipe", os.O_WRONLY | os.O_NONBLOCK))
        except OSError:
            pass
threading.Thread(target=feed).start()
try:
    load("pipe")
except wavecast.InputError:
    print("returned")
done.set()
"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60) == b"returned\n"


def test_only_capture_and_track_need_torch():
    script = """
import sys
sys.modules["torch"] = sys.modules["pandas"] = None
from wavecast import *
assert load("gpt2").predict("h200").step_ms > 0 and query("SELECT 1 AS one")[0] == {"one": 1}
for call in (capture, track):
    try:
        call(print)
    except MachineError as error:
        print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.count("needs torch") == 2


def test_capture_gives_a_workload_or_an_input_error():
    torch = pytest.importorskip("torch")

    def make_step():
        model = torch.nn.Linear(32, 16).cuda()
        return lambda: model(torch.ones(8, 32, device="cuda")).sum().backward()

    workload = wavecast.capture(make_step, name="mine")
    assert (workload.name, workload.source) == ("mine", "capture")
    assert workload.predict("l4").step_ms > 0
    with pytest.raises(wavecast.InputError, match=r"test_package\.py:\d+"):
        wavecast.capture(lambda: lambda: 1 / 0)


def test_the_versions_agree(command):
    declared = re.search(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.M)[1]
    assert wavecast.__version__ == declared == command("--version").stdout.split()[1]


def test_build_torch_puts_what_cmake_built_into_the_folder(tmp_path, monkeypatch):
    from wavecast import build_torch

    cmake = tmp_path / "cmake"
    cmake.write_text(
        '#!/bin/sh\necho "$@" >>log\n'
        '[ "$1" = -S ] || { mkdir "$2/bin" && echo built >"$2/bin/wavecast-torch"; }\n'
    )
    cmake.chmod(0o755)
    monkeypatch.setattr(build_torch, "find_tool", {"cmake": str(cmake)}.get)
    assert build_torch.build(tmp_path, 1).read_text() == "built\n"
    words = Path("log").read_text().split()
    assert Path(words[1], "CMakeLists.txt").exists()
    assert f"-DWAVECAST_PYTHON={sys.executable}" in words

    cmake.write_text("#!/bin/sh\nexit 1\n")
    with pytest.raises(wavecast.MachineError, match="build failed"):
        build_torch.build(tmp_path, 1)


def test_attention_is_a_keyword_of_predict_plan_and_compare():
    step = wavecast.load("gpt2")
    assert step.predict("h100-sxm").attention == ["cudnn"]
    assert step.predict("h100-sxm", attention="flash").attention == ["flash"]
    assert step.plan("h100-sxm", steps=10, attention="math")[0].attention == ["math"]
    assert wavecast.compare(step, to="l4,h200", attention="efficient").b["attention"] == [
        "efficient"
    ]
    with pytest.raises(wavecast.InputError, match="attention='fast': choose 'flash'"):
        step.predict("l4", attention="fast")


def test_host_is_a_keyword_of_predict_plan_and_compare():
    step = wavecast.load("lstm")
    forecast = step.predict(["h200"], host=5000)
    step_ms = forecast[0].step_ms
    assert (forecast.what_if.host, forecast[0].bound) == (5000, "host")
    assert step.predict(["h200"], host="fast").what_if.host == "fast"
    assert step.plan("h200", steps=10, host=5000)[0].step_ms == step_ms
    assert wavecast.compare(step, to="l4,h200", host=5000).b["step_ms"] == step_ms
    with pytest.raises(wavecast.InputError, match="host= takes fast"):
        step.predict("l4", host="quick")
    with pytest.raises(TypeError, match="host must be"):
        step.predict("l4", host=True)
