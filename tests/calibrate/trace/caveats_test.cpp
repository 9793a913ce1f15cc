// Traces that can be imported, but not with confidence.
#include "tests/calibrate/trace/importing.hpp"

namespace ddpsim {
namespace {

bool has_caveat(const Imported& imported, const std::string& code) {
    return std::ranges::count(caveats_of(imported.job), code) > 0;
}

TEST_CASE("one step says nothing about noise") {
    CHECK(has_caveat(import_run({.steps = 1}), "one-step"));
    CHECK_FALSE(has_caveat(import_run({}), "one-step"));
}

TEST_CASE("ranks that never reduce count as one device") {
    const Imported imported = import_run({.bucket_ends = {}});
    CHECK(has_caveat(imported, "no-buckets"));
    CHECK_FALSE(imported.job.recorded.ddp);
}

TEST_CASE("steps with other buckets than the usual ones are left out") {
    const std::string odd =
        toy_events({.steps = 1, .first_step = 14, .gpu = false, .bucket_ends = {4}, .clock_us = 2e6});
    const Imported imported = import_texts({"[" + toy_events({.gpu = false}) + "," + odd + "]"});
    CHECK(has_caveat(imported, "steps-differ"));
    CHECK(imported.job.recorded.bucket_sizes == std::vector{1_MiB, 9_MiB});
}

TEST_CASE("buckets that split a gradient are none of DDP's") {
    const std::string trace = replaced(toy_trace({}), R"("In msg nelems": 262144)", R"("In msg nelems": 393216)");
    CHECK(has_caveat(import_texts({replaced(trace, R"("In msg nelems": 2359296)", R"("In msg nelems": 2228224)")}),
                     "buckets-differ"));
}

TEST_CASE("a recording of another model is not used") {
    const std::string note = R"("ddpsim": {"format": "ddpsim-recording", "version": 1, "settings": {"ranks": 2},
        "parameters": [{"name": "other", "bytes": 4096}], "ready_order": [0]}, "host_name")";
    const Imported imported = import_texts({replaced(toy_trace({.gpu = false}), R"("host_name")", note)});
    CHECK(has_caveat(imported, "recording-differs"));
    CHECK(imported.job.parameters.size() == 4);
}

TEST_CASE("a backward that mostly ran beside collectives leaves what-ifs a range") {
    // The other rank is so late that the first all-reduce stays in flight to the end of backward.
    const Imported imported = import_texts({toy_trace({.late_us = 20'000})});
    CHECK(has_caveat(imported, "overlap-uncertain"));
    CHECK(imported.job.recorded.backward_range == doctest::Approx(1 + 0.25 * 0.75).epsilon(0.01));
}

}  // namespace
}  // namespace ddpsim
