// The page of `sweep`.
#pragma once

#include <string>

#include "model/job.hpp"
#include "sim/sweep.hpp"

namespace ddpsim {

[[nodiscard]] std::string sweep_page(const Sweep& sweep, const Job& job, const Warnings& warnings);

}  // namespace ddpsim
