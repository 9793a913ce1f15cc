"""What holds for all pages."""

import re

import pytest

from viewing import AS_SHOWN, HOSTILE, PHONE, WIDE, write_job

COMMANDS = {
    "simulate": "simulate resnet50 --cluster a100-ib --ranks 256 --straggler 3:1.2x --jitter 2% --steps 20",
    "sweep": "sweep resnet18 --cluster a100-ib --ranks 8,16,32 --bucket-cap-mb default,0,1,5,25,100",
    "tune": "tune resnet18 --cluster eth-25g-roce --ranks 16",
    "fit": "fit a100-ib",
    "compare": "compare resnet18 --cluster a100-ib --ranks 16 --measured 30ms 35ms",
}

CONTRAST = """() => {
  const luminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3)
    .map((channel) => (channel / 255) ** 2.2).reduce((sum, each, i) => sum + each * [0.2126, 0.7152, 0.0722][i], 0);
  const paper = luminance(getComputedStyle(document.body).backgroundColor);
  const inks = [...document.querySelectorAll("h1, p, th, td, .axis text")]
    .map((each) => luminance(getComputedStyle(each)[each.tagName === "text" ? "fill" : "color"]));
  return [paper, Math.min(...inks.map((ink) => (Math.max(ink, paper) + 0.05) / (Math.min(ink, paper) + 0.05)))];
}"""


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_a_page_opens_with_the_answer_and_reads_in_light_and_dark_wide_and_narrow(viewer, command):
    viewer.open(*command.split())
    assert " ".join(viewer.printed.split()).startswith(" ".join(viewer.texts("h1")[0].split()))
    assert viewer.texts(".axis .title")
    assert all(re.search(r"\(.+\)|ranks|size", title) for title in viewer.texts(".axis .title"))
    assert not re.search(r"\b(nan|inf)\b", viewer.file.read_text())

    for scheme, size in (("light", WIDE), ("dark", PHONE)):
        viewer.tab.emulate_media(color_scheme=scheme)
        viewer.tab.set_viewport_size(size)
        paper, contrast = viewer.tab.evaluate(CONTRAST)
        assert (paper < 0.5) == (scheme == "dark")
        assert contrast >= 4.5  # WCAG's level AA
        assert viewer.tab.evaluate("document.documentElement.scrollWidth") <= size["width"]
        assert all(box["left"] >= 0 and box["right"] <= size["width"] for box in viewer.boxes(".chart text"))


def test_warnings_stand_between_the_answer_and_the_pictures(viewer):
    viewer.open("simulate", "resnet18", "--cluster", "a100-ib", "--ranks", 1024)
    assert "has no times for 1024 ranks" in viewer.texts("aside p[data-code=extrapolated]")[0]
    assert viewer.boxes("h1")[0]["top"] < viewer.boxes("aside")[0]["top"] < viewer.boxes(".chart")[0]["top"]


@pytest.mark.parametrize(
    "words",
    [["simulate"], ["sweep", "--bucket-cap-mb", "1,50"], ["tune"], ["compare", "--measured", "9ms", "--steps", "1"]],
    ids=lambda words: words[0],
)
def test_the_names_of_a_job_stay_text(viewer, tmp_path, words):
    job = write_job(tmp_path, [HOSTILE, HOSTILE + "2"], name=HOSTILE)
    viewer.open(*words, job, "--cluster", "a100-ib", "--ranks", 8)
    assert AS_SHOWN in viewer.texts(".subject")[0]
    assert viewer.tab.title().startswith(AS_SHOWN)
    if words == ["simulate"]:
        assert f"• {AS_SHOWN} (25.0 MiB)" in viewer.hover(".bucket .transfer >> nth=0")
    assert viewer.tab.evaluate("[window.hit, document.scripts.length, document.images.length]") == [None, 1, 0]


def test_the_name_of_a_cluster_stays_text(viewer, tmp_path):
    cluster = tmp_path / "cluster.json"
    viewer.open("fit", "a100-ib", "--name", HOSTILE, "-o", cluster)
    assert viewer.texts(".subject") == [f"ddpsim fit {AS_SHOWN}"]
    viewer.open("sweep", "resnet18", "--cluster", cluster, "--cluster", "h100-ib", "--ranks", "8,16")
    assert f"cluster {AS_SHOWN}" in viewer.texts(".legend li")
    assert viewer.tab.evaluate("[window.hit, document.scripts.length, document.images.length]") == [None, 1, 0]
