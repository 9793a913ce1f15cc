#include <csignal>

#include "cli/app.hpp"

int main(int argc, char** argv) {
    // A limit on file size then fails the write, as a full disk does, instead of killing us beside a temporary file.
    std::signal(SIGXFSZ, SIG_IGN);
    ddpsim::Console console = ddpsim::standard_console();
    return static_cast<int>(ddpsim::run_ddpsim({argv + 1, argv + argc}, console));
}
