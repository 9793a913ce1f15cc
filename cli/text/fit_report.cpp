#include "cli/text/fit_report.hpp"

#include <cctype>

#include "cli/text/layout.hpp"
#include "model/curve.hpp"
#include "model/fit.hpp"
#include "model/statistics.hpp"
#include "model/strings.hpp"

namespace ddpsim {
namespace {

std::string in_words(Collective collective) {
    std::string name(name_of(collective));
    std::ranges::replace(name, '_', '-');
    return name;
}

std::string headline(const Cluster& cluster, const Style& style) {
    const Curve& curve = main_curve(cluster);
    const CurveFit fit = fit_curve(curve);
    std::string name = in_words(curve.collective);
    name.front() = static_cast<char>(std::toupper(name.front()));
    std::string text =
        wrap(style.paint(Ink::bold, fmt::format("{} on {}: latency {}, bandwidth {}{}.", name, shape_in_words(curve),
                                                format_duration(fit.latency), format_bandwidth(fit.bandwidth),
                                                cluster.assumed ? " (assumed, not measured)" : "")),
             style.width);
    constexpr Bytes usual_bucket = 25_MiB;
    if (curve.collective == Collective::all_reduce && curve.points.front().size <= usual_bucket &&
        usual_bucket <= curve.points.back().size) {
        text += fmt::format("A 25 MiB bucket takes {}.\n", format_duration(TimeBySize(curve)(usual_bucket)));
    }
    return text;
}

std::string provenance(const Cluster& cluster, const Style& style) {
    std::string backend = cluster.backend;
    if (backend.size() <= 4 && backend != "gloo") {
        std::ranges::transform(backend, backend.begin(), [](unsigned char letter) { return std::toupper(letter); });
    }
    std::vector<std::string> facts = {cluster.device, std::string(trim(backend + " " + cluster.backend_version)),
                                      cluster.transport.empty() ? "" : "over " + cluster.transport, cluster.date};
    std::erase(facts, "");
    std::string text = facts.empty() ? "" : printable(join(facts, ", ")) + ". ";
    text += is_nccl(cluster.backend) ? "" : "These are not NCCL's times. ";
    text += printable(cluster.description);
    return text.empty() ? "" : wrap(trim(text), style.width);
}

/// At most a screenful of points, evenly spread from 1 KiB, below which nothing changes; the largest is among them.
std::vector<Point> points_to_show(const Curve& curve) {
    constexpr std::ptrdiff_t most = 14;
    const auto from = std::ranges::lower_bound(curve.points, 1_KiB, {}, &Point::size);
    const std::ptrdiff_t first =
        std::ssize(curve.points) <= most || from == curve.points.end() ? 0 : from - curve.points.begin();
    const std::ptrdiff_t stride = (std::ssize(curve.points) - first + most - 1) / most;
    std::vector<Point> shown;
    for (std::ptrdiff_t at = std::ssize(curve.points) - 1; at >= first; at -= stride) {
        shown.insert(shown.begin(), curve.points[static_cast<std::size_t>(at)]);
    }
    return shown;
}

std::string picture(const Curve& curve, const Style& style) {
    constexpr std::size_t bar_width = 24;
    const std::vector<Point> points = points_to_show(curve);
    const auto rate = [&](const Point& point) { return bus_bandwidth(curve, point).gb_per_s; };
    const double peak = std::max(std::ranges::max(collect(points, rate)), 1e-12);
    Table table({{"size"}, {"time"}, {"bus GB/s"}, {"", Align::left}});
    for (const Point& point : points) {
        table.add_row({format_bytes(point.size), format_duration(point.time), format_number(rate(point)),
                       style.paint(Ink::transfer, bar(rate(point) / peak, bar_width))});
    }
    return table.render(style);
}

std::string curve_table(const std::vector<CurveFit>& fits, const Style& style) {
    Table table({{"collective", Align::left},
                 {"ranks"},
                 {"nodes"},
                 {"latency"},
                 {"bandwidth"},
                 {"hop latency"},
                 {"link bandwidth"},
                 {"half at"},
                 {"error"}});
    for (const CurveFit& fit : fits) {
        table.add_row({in_words(fit.curve.collective), std::to_string(fit.curve.ranks),
                       fit.curve.nodes ? std::to_string(*fit.curve.nodes) : "?", format_duration(fit.latency),
                       format_bandwidth(fit.bandwidth), format_duration(fit.hop_latency),
                       format_bandwidth(fit.link_bandwidth), format_bytes(fit.half_bandwidth_size),
                       fit.curve_error ? format_percent(*fit.curve_error) : "-"});
    }
    return table.render(style) +
           footnote(
               "Hop and link: the ring that behaves alike. Half at: the size that gets half the bandwidth. "
               "Error: the median miss at a size left out; costs are read off the points.",
               style);
}

std::string suspects_of(const std::vector<CurveFit>& fits, const Style& style) {
    constexpr std::int64_t most = 8;
    std::string lines;
    std::int64_t count = 0;
    for (const CurveFit& fit : fits) {
        for (const Suspect& suspect : fit.suspects) {
            if (++count <= most) {
                lines += fmt::format("  {} on {}, {}: {}, {}\n", in_words(fit.curve.collective),
                                     count_of(fit.curve.ranks, "rank"), format_bytes(suspect.point.size),
                                     format_duration(suspect.point.time), suspect.reason);
            }
        }
    }
    if (count == 0) {
        return "";
    }
    return wrap(fmt::format("{}, kept as measured (a stall goes away in a second run, a poor protocol stays):",
                            count_of(count, "suspect point")),
                style.width) +
           lines + (count > most ? fmt::format("  and {} more, which --json lists\n", count - most) : "");
}

}  // namespace

std::string fit_report(const Cluster& cluster, const Style& style) {
    const std::vector<CurveFit> fits = fit_curves(cluster);
    return sections({headline(cluster, style) + provenance(cluster, style), picture(main_curve(cluster), style),
                     curve_table(fits, style), suspects_of(fits, style)});
}

}  // namespace ddpsim
