"""The profile's page in Chromium, at the size of a large site."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from hopstack import _core

pytestmark = pytest.mark.slow
TASKS, HOSTS = 2000, 100
NASTY = '</script><img src=x onerror="document.title=1">'
# Runs after the page's own script, as a user would: it zooms in on the middle, and points at the second host there.
USER = """<script>
const lastTrack = () => canvas.getContext("2d").getImageData(NAMES, TRACK * 99.5, 500, 1).data.buffer;
const painted = () => new Uint32Array(lastTrack()).filter(Boolean).length;
const seen = {whole: painted(), images: document.images.length, loads: performance.getEntriesByType("resource").length};
for (let clicks = 0; clicks < 5; clicks++) document.getElementById("closer").click();
draw();
const box = canvas.getBoundingClientRect(), clientX = box.left + NAMES + (1000125 - from) * scale();
canvas.dispatchEvent(new PointerEvent("pointermove", {clientX, clientY: box.top + TRACK * 1.5}));
Object.assign(seen, {zoomed: painted(), length, pointed: document.getElementById("pointed").textContent});
document.title = JSON.stringify(seen);
</script>"""


@pytest.fixture
def chromium():
    if not shutil.which("chromium"):
        env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "install", "-y", "-qq", "--no-install-recommends", "chromium"], env=env, check=True)
    return "chromium"


def large_run():
    """Each task begins on a whole second, and takes half of it."""
    task = {"action": "file", "play": "site", "looped_option": None, "is_throttled": False, "is_gathering": False}
    tasks = [{**task, "name": f"Task {number} {NASTY}", "role": f"role{number // 50}"} for number in range(TASKS)]
    meter = dict.fromkeys(("variables", "templating", "results", "cpu"), 0)
    span = {"begins_a_play": False, "before": meter, "after": meter}
    spans = [
        {**span, "host": f"node{host:03}", "task": number, "start": number, "end": number + 0.5}
        for number in range(TASKS)
        for host in range(HOSTS)
    ]
    lists = {"tasks": tasks, "spans": spans, "jobs": [], "calls": [], "throwaways": [], "off": []}
    return {"start": 0, "end": TASKS, "forks": HOSTS, "cores": 2, **lists}


def test_a_browser_draws_a_large_run_and_takes_names_for_text(lab, chromium, tmp_path):
    page = tmp_path / "profile.html"
    page.write_text(_core.Profile(large_run()).page() + USER)
    options = ["--headless", "--no-sandbox", "--window-size=1400,1000", f"--user-data-dir={tmp_path}/chromium"]
    command = lab.argv("run", chromium, *options, "--dump-dom", page.as_uri())
    document = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout
    seen = json.loads(html.unescape(re.search("<title>(.*)</title>", document)[1]))
    assert (seen["whole"], seen["images"], seen["loads"]) == (500, 0, 0)
    assert 200 < seen["zoomed"] < 320
    assert seen["length"] == pytest.approx(TASKS * 1000 / 3**5)
    assert seen["pointed"] == f"Task 1000 {NASTY} (node001), at 1000 s: controller 500 ms"
    assert "<td>50 tasks</td><td>5000 runs</td><th>role39</th>" in document
