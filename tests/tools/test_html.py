"""`--format html`, as a headless Chromium shows it."""

import json
import os
import shutil
import subprocess

import pytest

SCRIPT = "<script>"
IMAGE = "'\"><img src=x.png>&amp;"
PLAN = ["--steps", "10M", "--deadline", "1d", "--budget", "20"]


class Browser:
    """One tab, driven through the DevTools protocol on a pair of pipes."""

    def __init__(self, program, profile):
        flags = [
            "--headless",
            "--no-sandbox",  # It cannot start as root, or in most containers.
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--remote-debugging-pipe",
            f"--user-data-dir={profile}",
        ]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec timeout 120 "$@" 3<&0 4>&1 >&2', "sh", program, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.unread = b""
        self.events = []
        self.session = {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        self.call("Page.enable")
        self.call("Network.enable")
        # The pages must be harmless without their content security policy too.
        self.call("Page.setBypassCSP", enabled=True)

    def close(self):
        self.session = {}
        self.call("Browser.close")
        self.process.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            chunk = self.process.stdout.read1()
            assert chunk, "Chromium has ended"
            self.unread += chunk
        text, _, self.unread = self.unread.partition(b"\0")
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (message := self.receive()):
            pass
        assert "error" not in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, page, width=1100, scheme="light"):
        """Returns what the page asked for, besides itself."""
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **screen)
        preference = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[preference])
        self.events.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        urls = [sent["request"]["url"] for sent in self.seen("Network.requestWillBeSent")]
        return [url for url in urls if url != page.as_uri()]

    def value(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        return reply["result"]["value"]

    def each(self, selector, expression):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(e => {expression})")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        assert os.environ.get("WAVECAST_NEED_BROWSER") != "ON", "found no Chromium"
        pytest.skip("needs Chromium")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def report(binary, tmp_path):
    def report(*words, form="html", status=0):
        path = tmp_path / f"report.{form}"
        command = [binary, *words, "--format", form]
        home = {"HOME": str(tmp_path)}
        done = subprocess.run(command, cwd=tmp_path, env=home, capture_output=True, check=False)
        assert done.returncode == status, done.stderr
        path.write_bytes(done.stdout)
        return path

    return report


def test_the_browser_notices_a_request(browser, tmp_path):
    (tmp_path / "page.html").write_text(IMAGE)
    assert browser.open(tmp_path / "page.html") == [(tmp_path / "x.png").as_uri()]


@pytest.mark.parametrize("command", ["predict", "plan", "compare"])
def test_names_stay_text_and_nothing_is_fetched(browser, report, tmp_path, command):
    quoted = IMAGE.replace('"', '""')
    file = f"{SCRIPT}file.csv"
    (tmp_path / file).write_text(f'op,inputs\n{SCRIPT}op,4096\n=1+1,4096\n"{quoted}",4096\n')
    (tmp_path / "prices.csv").write_text(
        f'gpu,price_per_hour,provider\nl4,1,{SCRIPT}shop\nt4,1,"{quoted}"\n'
    )
    words, status, names = [command, file, "--to", "l4,t4"], 0, ["file", "op"]
    if command == "plan":
        words += [f"{SCRIPT}absent", "--steps", "1M", "--prices", "prices.csv"]
        status, names = 2, [*names, "shop", "absent"]

    assert browser.open(report(*words, status=status)) == []
    assert browser.each("script, img, link, iframe, [src], [href]", "e.tagName") == []
    text = browser.value("document.body.innerText")
    for name in ["=1+1", IMAGE, *(SCRIPT + name for name in names)]:
        assert name in text
    assert f"{SCRIPT}file" in browser.value("document.title")


def test_an_explanation_keeps_names_as_text(browser, report, tmp_path):
    file = f"{SCRIPT}file.csv"
    (tmp_path / file).write_text(f"op,inputs\n{SCRIPT}op,4096\ncopy_to_host,1\n")
    assert browser.open(report("explain", file)) == []
    assert browser.each("script, img, link, iframe, [src], [href]", "e.tagName") == []
    text = browser.value("document.body.textContent")
    assert f"after '{SCRIPT}op'" in text
    assert f"{SCRIPT}file" in text


def test_an_explanations_timeline_is_to_scale(browser, report, tmp_path):
    (tmp_path / "step.csv").write_text("op,inputs\nmm,4096x4096 4096x4096\nrelu,16384x16384\n")
    parts = json.loads(report("explain", "step.csv", form="json").read_text())["parts"]
    browser.open(report("explain", "step.csv"), width=380)
    share = "e.getBoundingClientRect().width / e.parentNode.getBoundingClientRect().width"
    drawn = browser.each("svg[aria-label=step] .cause-kernels", share)
    shares = [part["share"] for part in parts if part["cause"] == "kernels"]
    assert sorted(drawn) == pytest.approx(sorted(shares), abs=0.005)
    assert browser.value("document.documentElement.scrollWidth") <= 380


def test_bars_and_ranges_are_to_scale(browser, report):
    words = ["predict", "lstm", "--to", "l4,h200"]
    predictions = json.loads(report(*words, form="json").read_text())["predictions"]
    browser.open(report(*words))
    from_track = "(e.getBoundingClientRect().{} - e.parentNode.getBoundingClientRect().left)"
    drawn = [
        *browser.each(".range", from_track.format("left")),
        *browser.each(".range", from_track.format("right")),
        *browser.each(".track:has(.range) i:last-of-type", from_track.format("right")),
    ]
    times = [row[key] for key in ("step_ms_low", "step_ms_high", "step_ms") for row in predictions]
    assert drawn == pytest.approx([time * max(drawn) / max(times) for time in times], abs=1)
    assert browser.each("b.yes", "e.innerText") == ["fits", "fits"]


@pytest.mark.parametrize(("width", "scheme"), [(1100, "light"), (360, "dark")])
def test_a_plan_of_the_whole_catalog_is_readable(browser, report, tmp_path, width, scheme):
    (tmp_path / "ops").write_text("op,inputs\nmm,4096x4096 4096x4096\nrelu,8192x8192\n")
    assert browser.open(report("plan", "ops", *PLAN), width, scheme) == []
    assert browser.value("document.documentElement.scrollWidth") <= width
    red = browser.value("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (red < 128) == (scheme == "dark")

    boxes = browser.each("text.label", "e.getBoundingClientRect().toJSON()")
    boxes = [box for box in boxes if box["width"] > 0]
    assert len(boxes) >= 3
    for i, a in enumerate(boxes):
        assert a["height"] >= 10
        for b in boxes[:i]:
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
            assert min(across, down) <= 0

    options = json.loads(report("plan", "ops", *PLAN, form="json").read_text())["options"]
    unbeaten = [option for option in options if option["unbeaten"]]
    assert len(browser.each(".star", "1")) == len(unbeaten)
    priced = {f"1 x {option['device']}" for option in unbeaten if option["cost"]}
    assert set(browser.each("svg.wide .label.unbeaten", "e.textContent")) == priced != set()


# Pairs of a label and a line that runs through it, found at points along the line.
CROSSINGS = """[...document.querySelectorAll('svg.wide line:not(.grid)')].flatMap(line =>
  [...document.querySelectorAll('svg.wide text.label')].filter(text => {
    const box = text.getBBox();
    return [...Array(200).keys()].some(i => {
      const {x, y} = line.getPointAtLength(line.getTotalLength() * i / 199);
      return box.x < x && x < box.x + box.width && box.y + 2 < y && y < box.y + box.height - 2;
    });
  }).map(text => text.textContent))"""


def test_no_line_runs_through_a_label(browser, report, tmp_path):
    (tmp_path / "ops").write_text("op,inputs\nmm,4096x4096 4096x4096\n")
    gpus = ["--to", "l40s,a100-sxm-80gb,h100-sxm,h200,b200,rtx-4090", "--gpus", "1,2,4,8"]
    work = ["--samples", "10M", "--samples-per-step", "1", "--deadline", "2h", "--budget", "20"]
    browser.open(report("plan", "ops", *gpus, *work))
    assert len(browser.each("svg.wide .label", "1")) >= 8
    assert len(browser.each("svg.wide .limit", "1")) == 2
    assert browser.value(CROSSINGS) == []


def test_a_plan_opens_with_its_choice_and_shows_no_folder(browser, report, tmp_path):
    prices = tmp_path / "my prices" / "prices.csv"
    prices.parent.mkdir()
    prices.write_text("gpu,price\nl4,1\nmi300x,2\n")
    words = ["--steps", "1M", "--gpus", "2", "--prices", prices]
    browser.open(report("plan", "lstm", *words))
    assert browser.value("document.querySelector('main').firstElementChild.tagName") == "HEADER"
    text = browser.value("document.body.innerText")
    assert "prices.csv:3: the price is left out" in text and "my prices" not in text
    assert "in the prices' currency" in browser.each(".verdict", "e.innerText")[0]
    assert "DDP" in browser.each(".tile b", "e.innerText")
    headings = browser.each("h2", "e.innerText")
    assert headings.index("Assumptions") < headings.index("Warnings")
    assert headings.index("Warnings") < headings.index("Time against cost")

    browser.open(report("plan", "lstm", tmp_path / "absent.json", "lstm", *words, status=2))
    assert browser.each("h1", "e.innerText") == ["3 workloads", "lstm", "lstm (2)"]
    assert browser.each(".verdict", "e.innerText")[0].startswith("For 2 of 3 workloads")
    assert str(tmp_path) not in browser.value("document.body.innerText")


def test_a_headline_names_no_gpu_that_was_not_asked_for(browser, report, tmp_path):
    (tmp_path / "ops").write_text("op,inputs,device,time_ms\nmm,4096x4096 4096x4096,t4,35\n")
    browser.open(report("predict", "ops"))
    (verdict,) = browser.each(".verdict", "e.innerText")
    assert "ms on t4." in verdict and "b200" not in verdict
    browser.open(report("predict", "ops", "--to", "l4,b200"))
    assert "ms on b200" in browser.each(".verdict", "e.innerText")[0]
