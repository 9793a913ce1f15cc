// Files of the repository that are compiled into the binary, so that they work from any folder.
#pragma once

#include <span>
#include <string_view>

namespace ddpsim {

struct EmbeddedFile {
    std::string_view path;  ///< "configs/jobs/gpt2.json"
    std::string_view text;
};

/// Sorted by path. Defined by cmake/Embed.cmake.
[[nodiscard]] std::span<const EmbeddedFile> embedded_files();

}  // namespace ddpsim
