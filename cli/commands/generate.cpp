#include <fmt/ranges.h>

#include "backends/cpu/target/planned_program.h"
#include "backends/cpu/text/generate.h"
#include "cli/commands/commands.h"
#include "core/compiler/load.h"
#include "core/support/fail.h"

namespace ingot::cli {

namespace {

Status print_help(cpu::TextCommand command, const char* summary, const char* usage, const char* example) {
  fmt::print("{}\nUsage: ingot {} [FLAGS]\n\n{}\nExample:\n  ingot {}\n", summary, usage,
             cpu::describe_text_flags({command}), example);
  return Status::done;
}

Status run_model(const cpu::TextFlags& flags, Strings arguments, const compiler::Context& context) {
  const std::string& path = flags.files[0];
  const compiler::InputFile file = context.registry.identify(path);
  if (flags.context != 0 && !file.is_model())
    invalid("{}: --context is for models; an artifact keeps the one it was compiled with", path);
  compiler::Options options;
  options.model.import.context = flags.context;
  options.model.import.text =
      flags.command == cpu::TextCommand::generate ? ImportOptions::Text::yes : ImportOptions::Text::no;
  const auto program = std::dynamic_pointer_cast<cpu::PlannedProgram>(load(file, options, context).program);
  if (program == nullptr) unsupported("{}: its target takes no text", path);
  arguments.erase(arguments.begin() + flags.file_position);
  return in_context(path, [&] { return program->generate(flags, arguments); });
}

}  // namespace

Status generate(const Strings& arguments, const compiler::Context& context) {
  const cpu::TextFlags flags = cpu::parse_text_flags({cpu::TextCommand::generate}, arguments);
  if (!flags.help) return run_model(flags, arguments, context);
  return print_help(flags.command, "Write text with a GGUF or ONNX model, or with its tape or executable",
                    "generate FILE --prompt TEXT", R"(generate smollm2.gguf --chat --prompt "Why is the sky blue?")");
}

Status embed(const Strings& arguments, const compiler::Context& context) {
  const cpu::TextFlags flags = cpu::parse_text_flags({cpu::TextCommand::embed}, arguments);
  if (!flags.help) return run_model(flags, arguments, context);
  return print_help(flags.command, "Print the embedding of each text as a line of JSON", "embed FILE",
                    "embed minilm.gguf < sentences.txt");
}

Status tokenize(const Strings& arguments, const compiler::Context& context) {
  const cpu::TextFlags flags = cpu::parse_text_flags({cpu::TextCommand::tokenize}, arguments);
  if (flags.help)
    return print_help(flags.command, "Print the token ids of a text", "tokenize MODEL --prompt TEXT",
                      R"(tokenize smollm2.gguf --prompt "Hello world")");
  const std::string& path = flags.files[0];
  const compiler::InputFile file = context.registry.identify(path);
  if (!file.is_model()) invalid("{}: expected a model, found an artifact that is compiled already", path);
  const std::string vocabulary = file.frontend->read_vocabulary(path);
  const text::Tokens tokens =
      in_context(path, [&] { return cpu::prompt_tokens(text::Tokenizer(vocabulary), with_prompt_read(flags)); });
  fmt::print("{}\n", fmt::join(tokens, " "));
  return Status::done;
}

}  // namespace ingot::cli
