// A tuning as JSON.
#pragma once

#include <nlohmann/json.hpp>

#include "model/json_writer.hpp"
#include "sim/tune.hpp"

namespace ddpsim {

[[nodiscard]] Json tune_json(const Tuning& tuning, const Job& job);

}  // namespace ddpsim
