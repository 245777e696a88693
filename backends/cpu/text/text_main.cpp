#include <algorithm>
#include <cstdio>

#include "backends/cpu/runtime/run_io.h"
#include "backends/cpu/text/generate.h"

namespace ingot::cpu {

int text_main(int argc, char** argv, Isa isa, Model& model) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool wants_text = std::ranges::any_of(arguments, [](const std::string& word) {
    return word.starts_with("--prompt") || word == "--chat" || word == "--help" || word == "-h";
  });
  if (host_isa() < isa || (!wants_text && !arguments.empty())) return executable_main(argc, argv, isa, model);
  return exit_status_of([&] {
    const TextFlags flags = parse_text_flags(TextCommand::executable, arguments);
    if (flags.help) {
      std::printf(
          "Usage: %s --prompt TEXT [FLAGS]\n       %s --input tokens=FILE [--output-dir DIR] [--threads N] [--repeat "
          "N]\n\n"
          "A language model compiled by Ingot. It writes text, or with --input its outputs for i64 token ids.\n\n%s",
          argv[0], argv[0], describe_text_flags(TextCommand::executable).c_str());
      return;
    }
    generate_text(model, flags);
  });
}

}  // namespace ingot::cpu
