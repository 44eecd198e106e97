"""The pages in a real browser, opened from a file."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from ppdm.common.data.table import Categories, Numbers
from ppdm.common.model.metrics import JointRisk
from ppdm.report.folder import write_preview, write_results
from tests.report import samples

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not installed")

# The pages allow no script, so one outside them does the measuring.
MEASURE = """<script>
onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument;
    const seen = () => [...page.querySelectorAll(".test")].filter(e => e.checkVisibility()).length;
    const lines = [seen()];
    page.querySelector(".tree summary")?.click();
    lines.push(seen());
    page.querySelectorAll("details").forEach(each => each.open = true);
    const bar = page.querySelector("#risk .bar");
    return {
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      requests: frame.contentWindow.performance.getEntriesByType("resource").length,
      injected: [...page.querySelectorAll("b")].some(e => e.textContent === "x"),
      firstSection: page.querySelector("section").id,
      riskDrawn: bar.firstChild.getBoundingClientRect().width / bar.getBoundingClientRect().width,
      lines,
    };
  });
  document.body.innerHTML = "<output></output>";
  document.querySelector("output").textContent = JSON.stringify(found);
};
</script>"""


def chromium(page, *options):
    command = [
        *(CHROMIUM, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        f"--user-data-dir={page.parent / 'profile'}",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        *options,
        page.as_uri(),
    ]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("pages")
    long = "unbroken" * 30
    own = samples.preview(
        {
            long: Numbers(np.arange(30.0) * 1e9),
            samples.ODD: Categories.of([long, samples.ODD] * 15),
        },
        sensitive=(long,),
    )
    classes = tuple(f"{i}{long}" for i in range(12))
    crowded = samples.results(
        {"cart": samples.grown_tree(501, chain=True, classes=classes)},
        label=long,
        classes=classes,
        parties={"p" * 64: samples.party()},
        models={"cart": samples.model(np.eye(12, dtype=int) * 10**6 + 1, classes)},
        joint_risk=JointRisk(linkage=0.8, interval=None),
    )
    write_results(out / "plain", samples.results(), reader="hospital", own=samples.preview())
    write_results(out / "odd", samples.odd_results())
    write_results(out / "crowded", crowded, reader="p" * 64, own=own)
    write_preview(out / "preview", own)
    return out


@pytest.fixture(scope="module")
def measured(folder):
    views = [(name, px) for name in ("plain", "odd", "crowded", "preview") for px in (360, 1200)]
    frames = [
        f'<iframe width="{px}" height="800" '
        f'srcdoc="{html.escape((folder / name / "report.html").read_text("utf-8"))}"></iframe>'
        for name, px in views
    ]
    page = folder / "measure.html"
    page.write_text(f'<!doctype html><meta charset="utf-8">{"".join(frames)}{MEASURE}', "utf-8")
    output = re.search("<output>(.*)</output>", chromium(page, "--dump-dom"))
    return dict(zip(views, json.loads(output[1]), strict=True))


def test_no_page_is_wider_than_its_screen(measured):
    assert {view: found["overflow"] for view, found in measured.items() if found["overflow"]} == {}


def test_pages_open_with_the_verdict_and_load_nothing(measured):
    for found in measured.values():
        assert (found["firstSection"], found["requests"]) == ("verdict", 0)
        assert not found["injected"]


def test_a_bar_is_as_long_as_its_figure(measured):
    for found in measured.values():
        assert found["riskDrawn"] == pytest.approx(0.15, abs=0.005)


def test_a_click_folds_the_tree(measured):
    assert measured["plain", 360]["lines"] == measured["plain", 1200]["lines"] == [5, 1]


def test_a_small_study_prints_on_a_few_pages(folder):
    pdf = folder / "report.pdf"
    chromium(folder / "plain" / "report.html", f"--print-to-pdf={pdf}")
    assert 2 <= len(re.findall(rb"/Type\s*/Page\b", pdf.read_bytes())) <= 5
