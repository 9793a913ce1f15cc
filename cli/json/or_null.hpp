// JSON's null for what is not known.
#pragma once

#include <nlohmann/json.hpp>

#include <optional>

#include "model/json_writer.hpp"

namespace ddpsim {

template <typename T>
[[nodiscard]] Json or_null(const std::optional<T>& value) {
    return value ? Json(*value) : Json();
}

}  // namespace ddpsim
