// A cluster and its fitted curves as JSON, for `fit` and `calibrate`.
#pragma once

#include "model/cluster.hpp"
#include "model/json_writer.hpp"

namespace ddpsim {

[[nodiscard]] Json fit_json(const Cluster& cluster);

}  // namespace ddpsim
