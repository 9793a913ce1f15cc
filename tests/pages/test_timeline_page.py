import pytest

from viewing import write_job

QUEUEING = ["simulate", "--ready-ms", "2,4,6,8", "--reduce-ms", 3]


def instants(viewer, selector, length_ms):
    """Where the shapes start and end, read off the chart as a person would."""
    axis = viewer.boxes(".timeline .bucket .target")[0]
    edges = [box[edge] for box in viewer.boxes(selector) for edge in ("left", "right")]
    return pytest.approx([(edge - axis["left"]) / axis["width"] * length_ms for edge in edges], abs=0.05)


def test_transfers_waits_and_the_tail_stand_at_their_times(viewer):
    viewer.open(*QUEUEING)
    assert instants(viewer, ".bucket .parted", 14) == [2, 5, 5, 8, 8, 11, 11, 14]
    assert instants(viewer, ".bucket .queued", 14) == [4, 5, 6, 8, 8, 11]
    assert instants(viewer, "path.backward", 14) == [0, 8]
    assert instants(viewer, ".tail rect", 14) == [8, 14]
    assert viewer.texts(".tail text") == ["exposed tail 6.0 ms"]


def test_hovering_over_a_bucket_shows_its_tensors(viewer, tmp_path):
    job = write_job(tmp_path, ["d.weight", "c.weight", "b.weight", "a.weight"])
    viewer.open("simulate", job, "--ranks", 2, "--reduce-ms", 5, "--bucket-cap-mb", 50)
    assert viewer.hover(".bucket .parted >> nth=1") == [
        "Bucket 1: 50.0 MiB in 2 tensors",
        "Ready at 8.0 ms, queued for 1.0 ms",
        "Reduced from 9.0 to 14.0 ms",
        "• b.weight (25.0 MiB)",
        "• a.weight (25.0 MiB)",
    ]
    viewer.tab.hover("h1")
    assert viewer.tab.locator("#tooltip").is_hidden()


def test_the_picture_and_its_tooltips_need_no_script(viewer, browser):
    viewer.open(*QUEUEING)
    with browser.new_context(java_script_enabled=False) as context:
        tab = context.new_page()
        tab.goto(viewer.file.as_uri())
        assert tab.locator(".bucket .parted").last.is_visible()
        assert tab.locator(".bucket title").last.text_content().startswith("Bucket 3\n")


def test_a_straggler_has_a_lane_of_its_own(viewer):
    viewer.open("simulate", "four-buckets", "--ranks", 1024, "--reduce-ms", 3, "--straggler", "700:2x")
    assert viewer.texts(".timeline .name")[:2] == ["rank 0 +1022 alike", "rank 700"]


@pytest.mark.parametrize(("buckets", "most_bytes"), [(500, 600_000), (5000, 1_200_000)])
def test_many_buckets_on_many_ranks_fit_a_screen_and_an_email(viewer, tmp_path, buckets, most_bytes):
    job = write_job(tmp_path, [f"layers.{i}.weight" for i in range(buckets)])
    viewer.open("simulate", job, "--ranks", 1024, "--reduce-ms", 3, "--jitter", "5%", "--steps", 2)
    assert viewer.boxes(".timeline")[0]["height"] < 600
    assert viewer.file.stat().st_size < most_bytes
    assert "of the 1024 ranks" in viewer.texts(".note")[0]
    assert f"layers.{buckets - 1}.weight" in viewer.tab.locator(".bucket").last.get_attribute("data-tooltip")
