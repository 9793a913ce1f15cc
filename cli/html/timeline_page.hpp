// The page of `simulate`.
#pragma once

#include <string>

#include "model/job.hpp"
#include "sim/timeline.hpp"

namespace ddpsim {

[[nodiscard]] std::string timeline_page(const Timeline& timeline, const Job& job, const Warnings& warnings);

}  // namespace ddpsim
