// The whole program, from its arguments to its exit status.
#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace ddpsim {

/// `words` follow the program's name. Errors are caught here and nowhere else.
[[nodiscard]] ExitStatus run_ddpsim(const std::vector<std::string>& words, Console& console);

}  // namespace ddpsim
