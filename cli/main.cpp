#include "builtin/registry.h"
#include "cli/options/parser.h"
#include "core/base/file.h"
#include "core/support/interrupt.h"

int main(int argc, char** argv) {
  ingot::cli::Terminal terminal;
  try {
    ingot::clean_up_on_signals();
    const ingot::Status status = ingot::cli::run_command_line(argc, argv, ingot::builtin_registry(), terminal);
    ingot::flush_stdout();
    return static_cast<int>(status);
  } catch (const std::exception&) {
    const ingot::Error failure = ingot::cli::current_failure();
    terminal.error(failure.what());
    return static_cast<int>(failure.status());
  }
}
