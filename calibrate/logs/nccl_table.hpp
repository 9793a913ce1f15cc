// The table of an nccl-tests run, read line by line. A row is printed in three pieces with the timing in between, so
// other output can land inside it.
#pragma once

#include "calibrate/logs/nccl_run.hpp"
#include "calibrate/logs/words.hpp"

namespace ddpsim {

class NcclTable {
public:
    [[nodiscard]] static bool is_header(Words words);

    /// Without a header, a result is taken to be time, algbw, busbw and one more column, in microseconds.
    void read_header(Words words);
    /// Takes a row or the rest of one, and returns whether the line held either.
    bool read_line(Words words);

    [[nodiscard]] bool empty() const { return rows_.empty(); }
    [[nodiscard]] std::vector<NcclRow> rows() const;

private:
    struct Printed {
        NcclRow row;                      ///< As yet without root and results.
        std::vector<std::string> values;  ///< All that follows the type and the operation.
    };

    [[nodiscard]] bool starts_with_root(const Printed& printed) const;
    bool continue_row(Words words);

    std::vector<Printed> rows_;
    /// A result's columns, counted from its time.
    std::size_t algbw_at_ = 1;
    std::size_t result_width_ = 4;
    double microseconds_in_unit_ = 1;
};

}  // namespace ddpsim
