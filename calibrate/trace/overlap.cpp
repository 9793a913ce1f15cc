#include "calibrate/trace/overlap.hpp"

#include <map>

#include "model/statistics.hpp"

namespace ddpsim {
namespace {

class Tally {
public:
    explicit Tally(const Coverage& in_flight) : in_flight_(in_flight) {}

    /// One that ran partly beside a collective tells about neither case.
    void add(std::uint32_t signature, const Interval& operation) {
        const Duration overlapped = in_flight_.within(operation);
        all_overlapped_ += overlapped;
        if (const double share = ratio(overlapped, operation.length()); share <= 0.1 || share >= 0.9) {
            (share < 0.5 ? times_[signature].first : times_[signature].second).push_back(operation.length());
        }
    }

    [[nodiscard]] OverlapEvidence evidence() const {
        OverlapEvidence evidence{.all_overlapped = all_overlapped_};
        for (const auto& [signature, times] : times_) {
            const auto& [alone, overlapped] = times;
            if (!alone.empty() && !overlapped.empty()) {
                evidence.kinds.push_back({mean(alone), mean(overlapped), static_cast<int>(alone.size()),
                                          static_cast<int>(overlapped.size())});
            }
        }
        return evidence;
    }

private:
    static Duration mean(const std::vector<Duration>& times) {
        Duration total{};
        for (const Duration time : times) {
            total += time;
        }
        return total / std::ssize(times);
    }

    const Coverage& in_flight_;
    std::map<std::uint32_t, std::pair<std::vector<Duration>, std::vector<Duration>>> times_;  ///< Alone, overlapped.
    Duration all_overlapped_{};
};

/// A node is like another if all that it calls is.
void add_nodes(const Track& thread, const Interval& backward, Tally& tally) {
    const Event* node = nullptr;
    std::uint32_t signature = 0;
    const auto close = [&] {
        if (node != nullptr && node->role == Role::node) {
            tally.add(signature, *node);
        }
    };
    for (const Event& event : Stretch(thread, backward)) {
        if (is_autograd(event.role) && (node == nullptr || !node->contains(event))) {
            close();
            node = &event;
            signature = 0;
        }
        signature = signature * 31 + event.signature;
    }
    close();
}

/// Without shapes or a grid, one kernel's name covers very different amounts of work; the operator that launched it
/// tells them apart.
void add_kernels(const Process& process, const Interval& backward, Tally& tally) {
    std::uint32_t launcher = 0;
    for (const Event& event : Stretch(*process.autograd, backward)) {
        if (is_operator(event.role)) {
            launcher = event.signature;
        }
        for (const DeviceOp& each : event.role == Role::launch
                                        ? launched_in(process.compute, {event.start, event.start + 1ns})
                                        : std::span<const DeviceOp>()) {
            tally.add(each.op->signature * 31 + launcher, *each.op);
        }
    }
}

}  // namespace

OverlapEvidence overlap_evidence(const Process& process, const WorkClock& clock, std::span<const HostStep> steps) {
    Tally tally(clock.in_flight());
    for (const HostStep& step : steps) {
        for (const Pass& pass : step.passes) {
            process.on_gpu() ? add_kernels(process, pass.backward, tally)
                             : add_nodes(*process.autograd, pass.backward, tally);
        }
    }
    return tally.evidence();
}

std::optional<double> overlap_slowdown(std::span<const OverlapEvidence> ranks) {
    double slowed = 0;
    double unslowed = 0;
    double all = 0;
    int pairs = 0;
    for (const OverlapEvidence& rank : ranks) {
        all += to_ns(rank.all_overlapped);
        for (const Likeness& kind : rank.kinds) {
            slowed += kind.overlapped_count * to_ns(kind.overlapped);
            unslowed += kind.overlapped_count * to_ns(kind.alone);
            pairs += std::min(kind.alone_count, kind.overlapped_count);
            if (getenv("DBG") && kind.overlapped_count * to_ns(kind.overlapped) > 0.02 * to_ns(rank.all_overlapped))
                fmt::print(stderr, "  {} {} n {} {}\n", to_ms(kind.alone), to_ms(kind.overlapped), kind.alone_count,
                           kind.overlapped_count);
        }
    }
    if (getenv("DBG"))
        fmt::print(stderr, "slow {} cover {} pairs {}\n", slowed / unslowed, slowed / all, pairs);
    if (pairs < 20 || slowed < all / 10 || unslowed == 0) {
        return std::nullopt;
    }
    return std::clamp(slowed / unslowed, 1.0, 10.0);
}

}  // namespace ddpsim
