// What a tuning says in words, and the lines to paste. Users' text in it is printable.
#pragma once

#include <string>
#include <vector>

#include "sim/tune.hpp"

namespace ddpsim {

[[nodiscard]] std::string headline(const Tuning& tuning);
/// Sentences on the ties, the uneven layout and the lower bound.
[[nodiscard]] std::vector<std::string> explanation(const Tuning& tuning, const Job& job);

[[nodiscard]] std::string in_words(const LowerBound& bound, const Job& job);

/// "default", "4" or "1,8,25"
[[nodiscard]] std::string caps_in_words(const DdpSettings& ddp);

struct NamedChoice {
    std::string_view name;
    const Choice* choice;
};

/// The choices worth showing side by side.
[[nodiscard]] std::vector<NamedChoice> named_choices(const Tuning& tuning);

/// Each has only what its framework can express.
struct PasteLines {
    std::string ddp;
    std::string trainer;
    std::string lightning;
};

[[nodiscard]] PasteLines paste_lines(const Tuning& tuning);

}  // namespace ddpsim
