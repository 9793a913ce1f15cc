// NCCL's half of the stand-in. Ranks really exchange their buffers, through files. Every call on a communicator
// returns ncclInProgress and takes effect only on the second poll. A collective "takes" 10 us, 1 us more for each rank
// before this one, and 1 ns a byte.
#include <nccl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <vector>

#include "tests/doubles/double.hpp"

using namespace gpu_double;

struct ncclComm {
    std::string id;
    int rank = 0;
    int ranks = 0;
    int collectives = 0;
    int polls_left = 0;
    std::function<void()> effect;
    ncclResult_t error = ncclSuccess;
};

namespace {

void debug(const std::string& line) {
    if (setting("NCCL_DEBUG") == "INFO") {
        std::ofstream(setting("NCCL_DEBUG_FILE", "/dev/stdout"), std::ios::app) << "host:1:1 [0] NCCL " << line << '\n';
    }
}

ncclResult_t begin(ncclComm_t comm, const std::string& call, std::function<void()> effect) {
    note(comm->polls_left > 0 ? call + " too early" : call);
    comm->polls_left = 2;
    comm->effect = std::move(effect);
    return ncclInProgress;
}

/// Publishes `data` on the first call. Once ranks 0 to `sources` - 1 have, replaces it by their sum.
bool exchange(const std::string& stem, int rank, int sources, float* data, std::size_t count) {
    const auto bytes = static_cast<std::streamsize>(count * sizeof(float));
    if (const std::string own = stem + std::to_string(rank); !std::filesystem::exists(own)) {
        std::ofstream(own + ".part").write(reinterpret_cast<const char*>(data), bytes);
        std::filesystem::rename(own + ".part", own);
    }
    std::vector<float> sum(count);
    std::vector<float> part(count);
    for (int source = 0; source < sources; ++source) {
        if (!std::ifstream(stem + std::to_string(source)).read(reinterpret_cast<char*>(part.data()), bytes)) {
            return false;
        }
        std::transform(sum.begin(), sum.end(), part.begin(), sum.begin(), std::plus());
    }
    std::copy(sum.begin(), sum.end(), data);
    return true;
}

ncclResult_t collective(const std::string& name, const void* input, void* output, std::size_t count, int sources,
                        ncclComm_t comm, cudaStream_t stream) {
    const std::string stem =
        setting("DOUBLE_FOLDER") + "/" + comm->id + "-" + std::to_string(comm->collectives++) + "-";
    const bool is_target = name == "ncclAllReduce" && count == 512;
    auto* data = static_cast<float*>(output);
    const auto run = [=] {
        if (is_target && has_fault("async-error")) {
            debug("WARN NET/IB : Got completion from peer with status=12");
            comm->error = ncclRemoteError;
        }
        if (comm->error != ncclSuccess || (is_target && has_fault("hang")) ||
            !exchange(stem, comm->rank, sources, data, count)) {
            return false;
        }
        data[count - 1] += is_target && has_fault("wrong-sum") ? 1 : 0;
        stream->clock_us += 10 + comm->rank + static_cast<double>(count * sizeof(float)) / 1e3;
        return true;
    };
    collective_pending = true;
    return begin(comm, name + (input == output ? " in place " : " ") + std::to_string(count), [=] {
        collective_pending = false;
        stream->work.emplace_back(run);
    });
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

ncclResult_t ncclGetVersion(int* version) {
    *version = 22705;
    return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
    return result == ncclRemoteError ? "remote process exited or there was a network error"
                                     : "invalid usage (run with NCCL_DEBUG=WARN for details)";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
    static int made = 0;
    note("ncclGetUniqueId");
    std::snprintf(id->internal, sizeof id->internal, "id%d.%d", ::getpid(), ++made);
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* handle, int ranks, ncclUniqueId id, int rank, ncclConfig_t* config) {
    ncclComm_t comm = *handle = new ncclComm{.id = id.internal, .rank = rank, .ranks = ranks};
    const std::string call = "ncclCommInitRankConfig " + std::to_string(rank) + " of " + std::to_string(ranks);
    return begin(comm, config->blocking == 0 ? call : call + " blocking", [=] {
        debug("INFO Using network " + setting("DOUBLE_NETWORK", "IB"));
        if (has_fault("duplicate")) {
            debug("WARN Duplicate GPU detected : rank 1 and rank 0 both on CUDA device 7000");
            comm->error = ncclInvalidUsage;
        }
        comm->error = has_fault("init-hang") ? ncclInProgress : comm->error;
    });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
    if (comm->polls_left == 1) {
        comm->effect();
    }
    comm->polls_left = std::max(comm->polls_left - 1, 0);
    *state = comm->polls_left > 0 ? ncclInProgress : comm->error;
    return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t operation,
                           ncclComm_t comm, cudaStream_t stream) {
    return type == ncclFloat && operation == ncclSum
               ? collective("ncclAllReduce", input, output, count, comm->ranks, comm, stream)
               : ncclInvalidUsage;
}

ncclResult_t ncclBroadcast(const void* input, void* output, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
    return type == ncclFloat && root == 0 ? collective("ncclBroadcast", input, output, count, 1, comm, stream)
                                          : ncclInvalidUsage;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
    return begin(comm, "ncclCommFinalize", [] {});
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    note(comm->polls_left > 0 ? "ncclCommDestroy too early" : "ncclCommDestroy");
    delete comm;
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
    note("ncclCommAbort");
    while (!setting("DOUBLE_ABORT_HANGS").empty()) {
        ::pause();
    }
    delete comm;
    return ncclSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
