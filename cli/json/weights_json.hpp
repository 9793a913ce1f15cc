// Loss weights as JSON.
#pragma once

#include "model/json_writer.hpp"
#include "model/loss_weights.hpp"

namespace ddpsim {

[[nodiscard]] Json weights_json(const LossWeights& weights);

}  // namespace ddpsim
