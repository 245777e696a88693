#include <fmt/ranges.h>

#include "backends/cpu/target/planned_program.h"
#include "backends/cpu/text/generate.h"
#include "cli/commands/commands.h"
#include "core/compiler/load.h"
#include "core/support/fail.h"
#include "frontends/gguf/import.h"

namespace ingot::cli {

Status generate(const Strings& arguments, const compiler::Context& context) {
  const cpu::TextFlags flags = cpu::parse_text_flags(cpu::TextCommand::generate, arguments);
  if (flags.help) {
    fmt::print(
        "Write text with a GGUF model, or with its tape or executable\nUsage: ingot generate FILE --prompt TEXT "
        "[FLAGS]\n\n{}\n"
        "Example:\n  ingot generate smollm2.gguf --chat --prompt \"Why is the sky blue?\"\n",
        cpu::describe_text_flags(cpu::TextCommand::generate));
    return Status::done;
  }
  const std::string& path = flags.files[0];
  const compiler::InputFile file = context.registry.identify(path);
  if (flags.context != 0 && !file.is_model())
    invalid("{}: --context is for GGUF files; an artifact keeps the one it was compiled with", path);
  compiler::Options options;
  options.model.import.context = flags.context;
  const auto program = std::dynamic_pointer_cast<cpu::PlannedProgram>(load(file, options, context).program);
  if (program == nullptr) unsupported("{}: its target cannot write text", path);
  Strings others = arguments;
  others.erase(others.begin() + flags.file_position);
  return in_context(path, [&] { return program->generate(flags, others); });
}

Status tokenize(const Strings& arguments) {
  const cpu::TextFlags flags = cpu::parse_text_flags(cpu::TextCommand::tokenize, arguments);
  if (flags.help) {
    fmt::print(
        "Print the token ids of a text\nUsage: ingot tokenize MODEL.gguf --prompt TEXT [FLAGS]\n\n{}\n"
        "Example:\n  ingot tokenize smollm2.gguf --prompt \"Hello world\"\n",
        cpu::describe_text_flags(cpu::TextCommand::tokenize));
    return Status::done;
  }
  const std::string vocabulary = gguf::read_vocabulary(flags.files[0]);
  const text::Tokens tokens =
      in_context(flags.files[0], [&] { return cpu::prompt_tokens(text::Tokenizer(vocabulary), flags); });
  fmt::print("{}\n", fmt::join(tokens, " "));
  return Status::done;
}

}  // namespace ingot::cli
