#include "cli/wording.hpp"

#include "model/job_queries.hpp"
#include "model/statistics.hpp"
#include "model/strings.hpp"

namespace ddpsim {
namespace {

std::string tail_sentence(const Timeline& timeline) {
    const Transfer& last = timeline.buckets.back();
    const Duration own = std::min(last.duration(), timeline.exposed_tail());
    const Duration queued = timeline.exposed_tail() - own;
    if (queued == 0ns) {
        return "The tail is the last bucket's own transfer, which has no backward left to hide behind.";
    }
    return fmt::format("{} of the tail is the last bucket's own transfer, and {} is its wait in the queue.",
                       format_duration(own), format_duration(queued));
}

std::string percentiles_in_words(const std::vector<Duration>& times) {
    return fmt::format("{} / {} / {} / {} ms", format_ms(percentile(times, 5)), format_ms(percentile(times, 50)),
                       format_ms(percentile(times, 95)), format_ms(percentile(times, 99)));
}

std::string spread_sentence(const std::vector<Duration>& steps, const std::vector<Duration>& tails) {
    constexpr std::size_t enough_for_percentiles = 20;
    if (steps.size() < enough_for_percentiles) {
        return fmt::format("Over {} steps it takes {} to {} ms.", steps.size(), format_ms(std::ranges::min(steps)),
                           format_ms(std::ranges::max(steps)));
    }
    return fmt::format("Over {} steps, the 5th / 50th / 95th / 99th percentile of the step is {}, and of the tail {}.",
                       steps.size(), percentiles_in_words(steps), percentiles_in_words(tails));
}

std::string compute_source(const Job& job, const Settings& settings) {
    if (job.estimated && job.recorded.step_times.empty()) {
        return fmt::format("estimated from FLOPs at batch {}", settings.batch.value_or(1));
    }
    if (job.estimated) {
        return "estimated from FLOPs and scaled to --step-ms";
    }
    return job.recorded.step_times.empty() ? "as the job states it" : "measured";
}

/// The point's values on the axes of DDP's settings, or on the others, as flags.
std::string point_flags(const Sweep& sweep, const SweepPoint& point, bool of_ddp) {
    std::vector<std::string> flags;
    if (!of_ddp && sweep.cluster_names.size() > 1) {
        flags.push_back("--cluster " + printable(sweep.cluster_names[point.cluster]));
    }
    for (std::size_t axis = 0; axis < sweep.axes.size(); ++axis) {
        const Assignment& choice = sweep.axes[axis][point.choices[axis]];
        if ((choice.setting->group == Setting::Group::ddp) == of_ddp) {
            flags.push_back(flag_with_value(*choice.setting, choice.text));
        }
    }
    return join(flags, " ");
}

/// The point of a group that leaves all of DDP's varied settings at their defaults, or null.
const SweepPoint* default_among(const Sweep& sweep, std::span<const SweepPoint> group) {
    const auto found = std::ranges::find_if(group, [&](const SweepPoint& point) {
        return std::ranges::all_of(sweep.axes, [&](const Axis& axis) {
            const Setting& setting = *axis.front().setting;
            return setting.group != Setting::Group::ddp || setting.get(point.timeline.settings) == setting.get({});
        });
    });
    return found == group.end() ? nullptr : &*found;
}

std::string verdict(const Sweep& sweep, const SweepPoint& best) {
    const std::span<const SweepPoint> group(std::ranges::lower_bound(sweep.points, best.group, {}, &SweepPoint::group),
                                            std::ranges::upper_bound(sweep.points, best.group, {}, &SweepPoint::group));
    const std::string choice = point_flags(sweep, best, true);
    const std::string context = point_flags(sweep, best, false);
    const std::string step = format_duration(best.timeline.step);
    const std::ptrdiff_t ties = std::ranges::count(group, true, &SweepPoint::ties_with_best);
    const std::string tied = ties == 0 ? "" : fmt::format(" ({} more {})", ties, ties == 1 ? "ties" : "tie");
    if (group.size() == 1) {
        return fmt::format("Step {}. List several values for a setting to compare them.", step);
    }
    if (choice.empty()) {
        return fmt::format("{} gets the most done, at {} a step{}.", context, step, tied);
    }
    const std::string opening = context.empty() ? "" : fmt::format("With {}: ", context);
    const SweepPoint* standard = default_among(sweep, group);
    if (standard != nullptr && (standard->best || standard->ties_with_best)) {
        return fmt::format("{}{} clearly beats DDP's default, at {} a step.", opening,
                           opening.empty() ? "Nothing" : "nothing", format_duration(standard->timeline.step));
    }
    const std::string gain = standard == nullptr
                                 ? ""
                                 : fmt::format(", {} less than the default",
                                               format_percent(1 - ratio(best.timeline.step, standard->timeline.step)));
    return fmt::format("{}{} is best{}, at {} a step{}.", opening, choice, tied, step, gain);
}

}  // namespace

std::string_view bound_in_words(Bound bound) {
    constexpr std::array<std::string_view, 5> words = {"compute", "the host", "input", "a late rank", "the network"};
    return words.at(static_cast<std::size_t>(bound));
}

std::string_view stage_in_words(Stage stage) {
    constexpr std::array<std::string_view, 5> words = {"waiting for input", "forward", "backward", "tail and copy back",
                                                       "optimizer"};
    return words.at(static_cast<std::size_t>(stage));
}

std::string headline(const Timeline& timeline) {
    if (timeline.ranks() == 1) {
        return fmt::format("Step {} on one rank: backward ends at {}, and there is nothing to reduce.",
                           format_duration(timeline.step), format_ms(timeline.backward_end));
    }
    const std::string tail = timeline.exposed_tail() == 0ns
                                 ? "No tail is exposed."
                                 : fmt::format("Exposed tail {} ms ({}).", format_ms(timeline.exposed_tail()),
                                               format_percent(ratio(timeline.exposed_tail(), timeline.step)));
    return fmt::format("Step {} ms: backward ends at {}, reduction at {}. {}", format_ms(timeline.step),
                       format_ms(timeline.backward_end), format_ms(timeline.comm_end()), tail);
}

std::vector<std::string> explanation(const Timeline& timeline) {
    std::vector<std::string> sentences;
    if (timeline.exposed_tail() > 0ns) {
        sentences.push_back(tail_sentence(timeline));
    }
    sentences.push_back(fmt::format("The step is bound by {}.", bound_in_words(timeline.bound)));
    if (timeline.ranks() > 1) {
        sentences.back() +=
            fmt::format(" With a free network it would take {}.", format_duration(timeline.free_network_step));
    }
    if (timeline.range) {
        sentences.push_back(fmt::format("The data leave it open between {} and {} ms.", format_ms(timeline.range->low),
                                        format_ms(timeline.range->high)));
    }
    if (timeline.settings.batch) {
        sentences.push_back(fmt::format("That is {} samples a second, at a global batch of {:.0f}{}.",
                                        format_number(timeline.samples_per_second()), timeline.samples(),
                                        timeline.settings.ddp.accumulate == 1
                                            ? ""
                                            : " in " + count_of(timeline.settings.ddp.accumulate, "micro-batch")));
    }
    const std::vector<Duration> steps = collect(timeline.steps, &StepSummary::step);
    if (std::ranges::max(steps) - std::ranges::min(steps) > timeline.step / 1000) {
        sentences.push_back(spread_sentence(steps, collect(timeline.steps, &StepSummary::exposed_tail)));
    }
    return sentences;
}

std::string flag_with_value(const Setting& setting, std::string_view value) {
    if (setting.form == Setting::Form::toggle) {
        return fmt::format("--{}", value == "on" ? std::string(setting.flag) : setting.opposite_flag());
    }
    return fmt::format("--{} {}", setting.flag, printable(value));
}

std::string changed_flags(const Settings& settings, const Settings& base) {
    std::vector<std::string> flags;
    for (const Setting& setting : setting_table()) {
        const SettingValue value = setting.get(settings);
        if (value != setting.get(base) && !std::holds_alternative<std::monostate>(value)) {
            flags.push_back(flag_with_value(setting, setting.spelling(settings)));
        }
    }
    return join(flags, " ");
}

std::string grounds(const Timeline& timeline, const Job& job) {
    if (gradient_size(job) == 0_B) {
        return "";
    }
    const std::string flags = changed_flags({.ddp = timeline.settings.ddp}, {});
    std::string text = fmt::format(
        "{} of {} on {}{}. Compute is {}.", timeline.replay ? "A replay, not a prediction," : "A prediction",
        job.name.empty() ? "the job" : printable(job.name), count_of(timeline.ranks(), "rank"),
        flags.empty() ? "" : " with " + flags, compute_source(job, timeline.settings));
    if (timeline.ranks() > 1) {
        const std::string_view basis = name_of(timeline.network_basis);
        const std::string source = printable(timeline.network_source);
        text += fmt::format(
            " Collective costs are {}. Each rank sends {} of gradients a step, and start-up takes "
            "{} once, to broadcast the model.",
            source.starts_with(basis) ? source : fmt::format("{}: {}", basis, source),
            format_decimal_bytes(timeline.sent_per_rank), format_duration(timeline.startup_broadcast));
    }
    return text;
}

std::vector<std::string> varied_titles(const Sweep& sweep) {
    std::vector<std::string> titles(sweep.cluster_names.size() > 1 ? 1 : 0, "cluster");
    for (const Axis& axis : sweep.axes) {
        titles.emplace_back(axis.front().setting->flag);
    }
    return titles;
}

std::vector<std::string> varied_values(const Sweep& sweep, const SweepPoint& point) {
    std::vector<std::string> values;
    if (sweep.cluster_names.size() > 1) {
        values.push_back(printable(sweep.cluster_names[point.cluster]));
    }
    for (std::size_t axis = 0; axis < sweep.axes.size(); ++axis) {
        const Assignment& choice = sweep.axes[axis][point.choices[axis]];
        const bool rival = choice.setting != sweep.axes[axis].front().setting;
        values.push_back(rival ? flag_with_value(*choice.setting, choice.text) : printable(choice.text));
    }
    return values;
}

std::vector<std::string> headline(const Sweep& sweep) {
    constexpr std::size_t most_groups = 6;
    if (const std::size_t groups = sweep.points.back().group + 1; groups > most_groups) {
        return {fmt::format("{} points in {} groups. The best of each group is marked.", sweep.points.size(), groups)};
    }
    std::vector<std::string> sentences;
    for (const SweepPoint& point : sweep.points) {
        if (point.best) {
            sentences.push_back(verdict(sweep, point));
        }
    }
    return sentences;
}

std::string grounds(const Sweep& sweep, const Job& job) {
    const SweepPoint& first = sweep.points.front();
    std::string text =
        fmt::format("The tail is the communication left after backward ends. Steps within {} of the best tie with it.",
                    format_percent(sweep.tie_margin));
    if (first.speed_up) {
        text += first.timeline.settings.global_batch
                    ? " Speed-up and efficiency are against one device, with the global batch held fixed."
                    : " Speed-up and efficiency are against one device, with the batch per rank held fixed: more ranks "
                      "do more work in a step.";
    }
    return text + fmt::format(" Compute is {}.", compute_source(job, first.timeline.settings));
}

}  // namespace ddpsim
