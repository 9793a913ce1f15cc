#include "cli/output_flags.hpp"

#include <filesystem>

#include "model/strings.hpp"

namespace ddpsim {

void require_different_files(const Arguments& arguments, std::string_view flag, std::string_view other_flag) {
    const auto resolved = [](const std::string& name) {
        std::error_code error;
        const auto path = std::filesystem::weakly_canonical(std::filesystem::absolute(name, error), error);
        return error ? std::filesystem::path(name) : path;
    };
    const std::optional<std::filesystem::path> file = arguments.parsed(flag, resolved);
    if (file && file == arguments.parsed(other_flag, resolved)) {
        throw InputError("--{} and --{} both name {}; give each its own file", flag, other_flag,
                         quote(arguments.values(flag).front()));
    }
}

}  // namespace ddpsim
