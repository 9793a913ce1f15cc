// A non-blocking NCCL communicator. NCCL has no timeout of its own, so no call here waits inside it.
#pragma once

#include <nccl.h>

#include "calibrate/backends/backend.hpp"
#include "calibrate/backends/nccl/debug_log.hpp"
#include "calibrate/backends/nccl/stream.hpp"

namespace ddpsim {

/// Aborted when it goes without close(). Every call throws MachineError on a failure here or on another rank.
class Communicator {
public:
    /// On the current device. All `ranks` call it together.
    Communicator(int rank, int ranks, Peers& peers, DebugLog& log);

    /// In place. Returns once the collective is on the stream, and so before whatever is queued next.
    void enqueue(Collective collective, float* data, std::size_t elements, const Stream& stream);
    /// Whether NCCL is still busy with the last call.
    bool poll();
    void close();

private:
    void require(ncclResult_t result, std::string_view call);
    void complete(ncclResult_t result, std::string_view call);
    ncclUniqueId share_id(int rank, int ranks);

    Peers& peers_;
    DebugLog& log_;
    std::string_view last_call_;
    Owned<ncclComm_t, ncclCommAbort> handle_;
};

}  // namespace ddpsim
