// How a page names what was simulated, for a reader who did not see the command.
#pragma once

#include "cli/wording.hpp"
#include "model/strings.hpp"

namespace ddpsim {

/// "gpt2 on 64 ranks", or "gpt2" where the ranks vary.
[[nodiscard]] inline std::string subject_of(const Job& job, std::optional<int> ranks) {
    return (job.name.empty() ? "a job" : job.name) + (ranks ? " on " + count_of(*ranks, "rank") : "");
}

/// "Settings: --ranks 64 --comm-hook fp16", or nothing if all are the defaults.
[[nodiscard]] inline std::string settings_in_words(const Settings& settings) {
    const std::string flags = changed_flags(settings, {});
    return flags.empty() ? "" : "Settings: " + flags;
}

}  // namespace ddpsim
