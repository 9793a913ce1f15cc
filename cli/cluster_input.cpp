#include "cli/cluster_input.hpp"

#include "cli/presets.hpp"
#include "io/text_file.hpp"
#include "model/cluster_file.hpp"

namespace ddpsim {

LoadedCluster load_cluster(const std::string& argument, std::optional<int> /*ranks_if_unknown*/) {
    if (const std::optional<Preset> preset = preset_meant_by(PresetKind::cluster, argument)) {
        return {read_cluster(preset->text)};
    }
    return {at_place(argument, [&] { return read_cluster(read_text_file(argument)); }), {}, {argument}};
}

}  // namespace ddpsim
