#include "calibrate/benchmark/plan.hpp"

#include <algorithm>
#include <numeric>

namespace ddpsim {
namespace {

/// DDP broadcasts buffers, which are small beside gradients.
std::vector<Bytes> broadcast_sizes(Bytes largest) {
    std::vector<Bytes> sizes;
    for (Bytes size = smallest_size; size <= std::min(largest, 64_MiB); size = size * 2) {
        sizes.push_back(size);
    }
    return sizes;
}

}  // namespace

std::vector<Bytes> message_sizes(Bytes largest) {
    constexpr std::int64_t element = sizeof(float);
    largest = largest / element * element;
    std::vector<Bytes> sizes;
    for (Bytes size = smallest_size; size < largest; size = size * 2) {
        sizes.push_back(size);
        if (const Bytes between = size * 3 / 2; size >= 1_MiB && size < 256_MiB && between < largest) {
            sizes.push_back(between);
        }
    }
    sizes.push_back(largest);
    return sizes;
}

std::vector<Group> groups_of(std::span<const int> ranks_by_node) {
    const int nodes = static_cast<int>(ranks_by_node.size());
    const auto first_nodes = [&](int count) {
        return Group{std::accumulate(ranks_by_node.begin(), ranks_by_node.begin() + count, 0), count};
    };
    const Group all = first_nodes(nodes);
    std::vector<Group> groups;
    for (int count = 1; count < (nodes == 1 ? all.ranks : nodes); count *= 2) {
        if (const Group group = nodes == 1 ? Group{count, 1} : first_nodes(count); group.ranks > 1) {
            groups.push_back(group);
        }
    }
    groups.push_back(all);
    return groups;
}

std::vector<CurvePlan> plan_curves(std::span<const Group> groups, Bytes largest) {
    std::vector<CurvePlan> plans;
    for (const Group& group : groups) {
        plans.push_back({group, Collective::broadcast, broadcast_sizes(largest), 1});
        plans.push_back({group, Collective::all_reduce, message_sizes(largest), group == groups.back() ? 8 : 4});
    }
    return plans;
}

}  // namespace ddpsim
