// What DDP's mean of means does to the loss, and how to undo it.
#pragma once

#include <string>

#include "cli/text/style.hpp"
#include "model/loss_weights.hpp"

namespace ddpsim {

[[nodiscard]] std::string weights_report(const LossWeights& weights, const Style& style);

}  // namespace ddpsim
