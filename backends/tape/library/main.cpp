// ingot-tape: runs a tape on a machine that has no compiler.
#include <cstdio>

#include "backends/tape/tape.h"
#include "core/base/error.h"

int main(int argc, char** argv) try {
  if (argc < 2 || argv[1][0] == '-') {
    std::fputs(
        "Usage: ingot-tape MODEL.tape [FLAGS]\nThe flags are a native executable's; --help after the tape lists "
        "them.\n",
        stderr);
    return static_cast<int>(ingot::Status::invalid);
  }
  const ingot::tape::Tape tape = ingot::tape::load(argv[1]);
  const auto main_of = tape.interpreter->vocabulary().count > 0 ? ingot::cpu::text_main : ingot::cpu::executable_main;
  return main_of(argc - 1, argv + 1, ingot::cpu::Isa::generic, *tape.interpreter);
} catch (const ingot::Error& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return static_cast<int>(error.status());
}
