// The page of `tune`.
#pragma once

#include <string>

#include "cli/scenario.hpp"
#include "sim/tune.hpp"

namespace ddpsim {

[[nodiscard]] std::string tune_page(const Tuning& tuning, const Scenario& scenario, const Warnings& warnings);

}  // namespace ddpsim
