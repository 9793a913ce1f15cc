// A replica's memory as JSON.
#pragma once

#include "model/json_writer.hpp"
#include "model/memory.hpp"

namespace ddpsim {

[[nodiscard]] Json memory_json(const MemoryUse& use);

}  // namespace ddpsim
