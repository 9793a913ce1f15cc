// Limits on input, all well above real use. They keep hostile or mistaken input from exhausting memory or the clock,
// and are listed in docs/reference.md.
#pragma once

#include <cstdint>

#include "model/units.hpp"

namespace ddpsim::limits {

inline constexpr Bytes text_file = 256_MiB;  ///< Any file but a trace, unpacked.
inline constexpr Bytes unpacked_trace{32LL << 30};
inline constexpr Bytes trace_event = 64_MiB;
inline constexpr std::int64_t trace_events = 100'000'000;
inline constexpr std::size_t table_columns = 16'384;
inline constexpr std::size_t table_cells = 10'000'000;
inline constexpr std::size_t benchmark_rows = 1'000'000;  ///< In one run.
inline constexpr int trace_threads = 100'000;
inline constexpr int traced_steps = 64;  ///< A job keeps the last so many.
inline constexpr int nesting = 64;
inline constexpr std::int64_t json_values = 10'000'000;  ///< Each takes 16 bytes or more once it is parsed.
inline constexpr int tensors = 200'000;
inline constexpr int tuned_tensors = 20'000;  ///< The search takes time by their square.
inline constexpr int ops = 1'000'000;
inline constexpr Bytes tensor{1LL << 44};  ///< Also any message, and all of a job's tensors together.
inline constexpr int ranks = 1 << 20;
inline constexpr int local_ranks = 256;  ///< Processes that `calibrate` starts itself.
inline constexpr int steps = 10'000;
inline constexpr int micro_batches = 4096;
inline constexpr std::int64_t tokens = 1'000'000'000'000;  ///< In one rank's micro-batch.
inline constexpr int measured_runs = 1000;
inline constexpr int sweep_points = 100'000;
inline constexpr std::int64_t sweep_rows = 10'000'000;        ///< Buckets and steps, over all points.
inline constexpr std::int64_t step_times = 20'000'000;        ///< Instructions of one step, times the job's samples.
inline constexpr Duration duration = std::chrono::hours(24);  ///< Any one time in a file or a flag.
/// A simulation's clock stops here, so that adding to it cannot overflow.
inline constexpr Duration clock = std::chrono::hours(24 * 365 * 50);
/// Instructions run in one simulation, over all distinct ranks and steps: about a minute.
inline constexpr double simulated_instructions = 5e9;

}  // namespace ddpsim::limits
