#include "sim/simulate.hpp"

#include "cli/command.hpp"
#include "cli/json/timeline_json.hpp"
#include "cli/scenario.hpp"
#include "cli/text/timeline_report.hpp"

namespace ddpsim {
namespace {

ExitStatus run(const Arguments& arguments, Console& console) {
    const Scenario scenario = load_scenario(arguments);
    const Timeline timeline = simulate(scenario.job, scenario.settings, scenario.cluster());
    const Warnings warnings = scenario.warnings_with(timeline.warnings);
    if (arguments.has("json")) {
        console.print_json(timeline_json(timeline, scenario.job), warnings);
    } else {
        console.print_text(timeline_report(timeline, scenario.job, console.style), warnings);
    }
    return ExitStatus::done;
}

}  // namespace

Command simulate_command() {
    std::vector<FlagGroup> flags = scenario_flags(Values::one, {"Output", {json_flag()}});
    flags.front().flags.push_back(ready_ms_flag());
    return {
        "simulate",
        "JOB",
        "show where one step's time goes",
        "Simulates a DDP step: when each bucket is ready, how the all-reduces queue, and how much of them is left "
        "exposed after backward.\nJOB is a job file, a preset's name, or torch.profiler traces or a folder of them.",
        std::move(flags),
        {"ddpsim simulate four-buckets", "ddpsim simulate --ready-ms 2,4,6,8 --reduce-ms 3",
         "ddpsim simulate gpt2 --ranks 16 --hop-latency 20us --link-bandwidth 100Gbit/s",
         "ddpsim simulate traces/ --cluster cluster.json --ranks 64 --bucket-cap-mb 100 --straggler 3:1.2x"},
        run};
}

}  // namespace ddpsim
