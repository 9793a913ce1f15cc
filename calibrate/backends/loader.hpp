// Loads a back end's module, and first the libraries that it needs.
#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "calibrate/backends/backend.hpp"

namespace ddpsim {

inline constexpr std::array<std::string_view, 2> backend_names = {"nccl", "gloo"};

/// Throws MachineError, with the choices that are left, where this build or this machine cannot run `name`.
[[nodiscard]] std::unique_ptr<Backend> load_backend(std::string_view name);

}  // namespace ddpsim
