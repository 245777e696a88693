#include <algorithm>
#include <cstdio>

#include "backends/cpu/runtime/run_io.h"
#include "backends/cpu/text/generate.h"
#include "backends/cpu/text/token_runner.h"

namespace ingot::cpu {

int text_main(int argc, char** argv, Isa isa, Model& model) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const TextUse use{gives_embeddings(model.signature()) ? TextCommand::embed : TextCommand::generate, true};
  const auto has = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::find_first_of(arguments, starts, [](const std::string& word, std::string_view start) {
             return word.starts_with(start);
           }) != arguments.end();
  };
  const bool wants_text = has({"--prompt", "--chat", "--help", "-h"}) || arguments.empty() ||
                          (use.command == TextCommand::embed && !has({"--input", "-i", "--measure"}));
  if (host_isa() < isa || !wants_text) return executable_main(argc, argv, isa, model);
  return exit_status_of([&] {
    const TextFlags flags = parse_text_flags(use, arguments);
    if (!flags.help) return run_text_command(model, with_prompt_read(flags));
    std::printf(
        "Usage: %s --prompt TEXT [FLAGS]\n       %s --input tokens=FILE [--output-dir DIR] [--threads N] [--repeat "
        "N]\n\n"
        "A language model compiled by Ingot. It writes %s, or with --input its outputs for i64 token ids.\n\n%s",
        argv[0], argv[0], use.command == TextCommand::embed ? "embeddings" : "text", describe_text_flags(use).c_str());
  });
}

}  // namespace ingot::cpu
