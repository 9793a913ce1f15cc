#include "cli/text/tune_report.hpp"

#include "cli/text/layout.hpp"
#include "cli/tune_wording.hpp"
#include "cli/wording.hpp"

namespace ddpsim {
namespace {

std::string choice_table(const Tuning& tuning, const Style& style) {
    Table table({{"", Align::left}, {"step ms"}, {"vs default"}, {"buckets"}, {"cap in MiB", Align::left}});
    const auto change = [&](Duration step) {
        return fmt::format("{:+.1f}%", 100 * (ratio(step, tuning.standard.step) - 1));
    };
    for (const auto& [name, choice] : named_choices(tuning)) {
        const Ink ink = choice->ddp == tuning.recommended.ddp && choice != &tuning.best_cap ? Ink::good : Ink::plain;
        const std::string caps = caps_in_words(choice->ddp);
        table.add_row({style.paint(ink, name), format_ms(choice->step),
                       choice == &tuning.standard ? "" : change(choice->step),
                       std::to_string(choice->bucket_sizes.size()),
                       caps.size() > 200 ? caps.substr(0, caps.rfind(',', 30)) + ",... (--json has all)" : caps});
    }
    table.add_row({"lower bound", format_ms(tuning.lower_bound.step), change(tuning.lower_bound.step)});
    return table.render(style);
}

std::string lever_table(const Tuning& tuning, const Style& style) {
    Table table({{"other levers, each alone", Align::left}, {"saves ms"}, {""}, {"", Align::left}});
    for (const Lever& lever : tuning.levers) {
        const bool saves = lever.saving > 0ns;
        const std::string changes =
            fmt::format("changes the {}", lever_change_names.at(static_cast<std::size_t>(lever.changes)));
        table.add_row({lever.words, saves ? format_ms(lever.saving) : "none",
                       saves ? format_percent(ratio(lever.saving, tuning.recommended.step)) : "",
                       lever.changes == Lever::Changes::nothing ? "" : style.paint(Ink::warning, changes)});
    }
    return table.render(style);
}

std::string paste_table(const Tuning& tuning, const Style& style) {
    const PasteLines lines = paste_lines(tuning);
    Table table({{"to paste", Align::left}, {"", Align::left}});
    table.add_row({"PyTorch", style.paint(Ink::bold, lines.ddp)});
    table.add_row({"Trainer", lines.trainer});
    table.add_row({"Lightning", lines.lightning});
    return table.render(style);
}

}  // namespace

std::string tune_report(const Tuning& tuning, const Job& job, const Style& style) {
    return sections({answer(headline(tuning), explanation(tuning, job), style), choice_table(tuning, style),
                     lever_table(tuning, style), footnote(grounds(tuning.timeline, job), style),
                     paste_table(tuning, style)});
}

}  // namespace ddpsim
