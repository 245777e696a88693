// ingot-tape: runs a tape on a machine that has no compiler.
#include <cstdio>

#include "backends/cpu/runtime/run_io.h"
#include "backends/tape/tape.h"
#include "core/base/error.h"

int main(int argc, char** argv) {
  if (argc < 2 || argv[1][0] == '-') {
    std::fputs(
        "Usage: ingot-tape MODEL.tape [FLAGS]\nThe flags are a native executable's; --help after the tape lists "
        "them.\n",
        stderr);
    return static_cast<int>(ingot::Status::invalid);
  }
  ingot::tape::Tape tape;
  if (const int status = ingot::cpu::exit_status_of([&] { tape = ingot::tape::load(argv[1]); })) return status;
  const auto main_of = tape.interpreter->vocabulary().count > 0 ? ingot::cpu::text_main : ingot::cpu::executable_main;
  return main_of(argc - 1, argv + 1, ingot::cpu::Isa::generic, *tape.interpreter);
}
