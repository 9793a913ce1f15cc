#include "cli/text/sweep_report.hpp"

#include <cmath>

#include "cli/text/layout.hpp"
#include "cli/wording.hpp"
#include "model/statistics.hpp"
#include "model/strings.hpp"

namespace ddpsim {
namespace {

constexpr std::size_t bar_width = 16;

struct Figure {
    std::string title;
    std::function<std::string(const SweepPoint&)> cell;
};

/// The columns that say something about this sweep.
std::vector<Figure> figures_for(const Sweep& sweep) {
    using Point = const SweepPoint&;
    const auto any = [&](auto holds) { return std::ranges::any_of(sweep.points, holds); };
    const Timeline& first = sweep.points.front().timeline;
    std::vector<Figure> figures;
    if (first.settings.global_batch) {
        figures.push_back({"accumulate", [](Point p) { return std::to_string(p.timeline.settings.ddp.accumulate); }});
    }
    figures.push_back({"buckets", [](Point p) { return std::to_string(p.timeline.buckets.size()); }});
    figures.push_back({"step ms", [](Point p) { return format_ms(p.timeline.step); }});
    const auto p95 = [](Point p) { return percentile(collect(p.timeline.steps, &StepSummary::step), 95); };
    if (any([&](Point p) { return ratio(p95(p), p.timeline.step) > 1.01; })) {
        figures.push_back({"p95", [=](Point p) { return format_ms(p95(p)); }});
    }
    if (any([](Point p) { return p.timeline.range.has_value(); })) {
        figures.push_back({"range", [](Point p) {
                               const std::optional<Range>& range = p.timeline.range;
                               return range ? format_ms(range->low) + "-" + format_ms(range->high) : "";
                           }});
    }
    figures.push_back({"tail ms", [](Point p) { return format_ms(p.timeline.exposed_tail()); }});
    if (first.settings.batch && any([&](Point p) { return p.speed_up || p.timeline.samples() != first.samples(); })) {
        figures.push_back({"samples/s", [](Point p) { return format_number(p.timeline.samples_per_second()); }});
    }
    if (sweep.points.front().speed_up) {
        figures.push_back({"speed-up", [](Point p) { return format_number(p.speed_up.value_or(0)) + "x"; }});
        figures.push_back({"efficiency", [](Point p) { return format_percent(p.efficiency()); }});
    }
    return figures;
}

/// Solid for what a free network would leave, shaded for what the network adds.
std::string step_bar(const Timeline& timeline, Duration longest, const Style& style) {
    const auto columns = [&](Duration time) {
        return static_cast<std::size_t>(std::lround(ratio(time, longest) * bar_width));
    };
    const std::size_t whole = columns(timeline.step);
    const std::size_t free = std::min(columns(timeline.free_network_step), whole);
    return style.paint(Ink::compute, repeat("█", free)) + style.paint(Ink::warning, repeat("░", whole - free));
}

std::string remarks(const SweepPoint& point, bool bases_differ, const Style& style) {
    std::vector<std::string> words;
    if (point.best || point.ties_with_best) {
        words.push_back(point.best ? style.paint(Ink::good, "best") : "tie");
    }
    if (point.timeline.replay) {
        words.push_back(style.paint(Ink::faint, "replay"));
    } else if (bases_differ && point.timeline.network_basis != Basis::measured) {
        words.push_back(style.paint(Ink::faint, name_of(point.timeline.network_basis)));
    }
    return join(words, ", ");
}

}  // namespace

std::string sweep_report(const Sweep& sweep, const Job& job, const Style& style) {
    const std::vector<Figure> figures = figures_for(sweep);
    std::vector<Column> columns = collect(varied_titles(sweep), [](const std::string& title) { return Column{title}; });
    for (const Figure& figure : figures) {
        columns.push_back({figure.title});
    }
    columns.insert(columns.end(), 2, {"", Align::left});

    const Duration longest =
        std::ranges::max(collect(sweep.points, [](const SweepPoint& p) { return p.timeline.step; }));
    const Basis basis = sweep.points.front().timeline.network_basis;
    const bool bases_differ =
        std::ranges::any_of(sweep.points, [&](const SweepPoint& p) { return p.timeline.network_basis != basis; });
    Table table(std::move(columns));
    std::size_t group = 0;
    for (const SweepPoint& point : sweep.points) {
        if (std::exchange(group, point.group) != point.group) {
            table.add_row({});
        }
        std::vector<std::string> cells = varied_values(sweep, point);
        for (const Figure& figure : figures) {
            cells.push_back(figure.cell(point));
        }
        cells.push_back(step_bar(point.timeline, longest, style));
        cells.push_back(remarks(point, bases_differ, style));
        table.add_row(std::move(cells));
    }

    std::string verdicts;
    for (const std::string& sentence : headline(sweep)) {
        verdicts += answer(sentence, {}, style);
    }
    const std::string notes =
        fmt::format("█ is the step on a free network, and ░ what the network adds. {} Collective costs are {}.",
                    grounds(sweep, job), bases_differ ? "measured unless marked" : name_of(basis));
    return sections({verdicts, table.render(style), footnote(notes, style)});
}

}  // namespace ddpsim
