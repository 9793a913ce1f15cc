// The words of a log's line, whatever a launcher or a Markdown page has added to it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ddpsim {

using Words = std::span<const std::string_view>;

/// `text` made plain, and without mpirun's "[1,0]<stdout>:", which can land even inside a word.
[[nodiscard]] std::string clean_log(std::string_view text);

/// Split at white space and at the bars, stars and backticks of Markdown. srun's label ("12:") is dropped from the
/// start and wherever it comes again.
[[nodiscard]] std::vector<std::string_view> words_of(std::string_view line);

/// The words after the first `marker`; empty if there is none.
[[nodiscard]] Words after(Words words, std::string_view marker);

/// The value of `word`, if all of it is a finite number.
[[nodiscard]] std::optional<double> number_in(std::string_view word);

}  // namespace ddpsim
