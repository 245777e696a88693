#include "cli/generate.h"

#include <fmt/ranges.h>

#include "backends/cpu/interpreter/interpreter.h"
#include "backends/cpu/text/generate.h"
#include "backends/tape/tape.h"
#include "cli/driver.h"
#include "cli/native_file.h"
#include "core/support/fail.h"
#include "frontends/gguf/import.h"

namespace ingot::cli {
namespace {

std::unique_ptr<cpu::Interpreter> load_text_model(const std::string& path, int64_t context) {
  if (kind_of(path) == FileKind::tape) return tape::load(path).interpreter;
  ImportOptions options;
  options.context = context;
  PassManager passes;
  return cpu::Interpreter::in_memory(compile_for_cpu(path, import_model(path, options).module, passes));
}

}  // namespace

Status generate(const std::vector<std::string>& arguments) {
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
  const FileKind kind = kind_of(path);
  if (flags.context != 0 && kind != FileKind::gguf)
    invalid("{}: --context is for GGUF files; an artifact keeps the one it was compiled with", path);
  if (kind == FileKind::native) {
    read_executable(path);
    Strings others = arguments;
    others.erase(others.begin() + flags.file_position);
    return run_attached(path, others);
  }
  const auto model = load_text_model(path, flags.context);
  in_context(path, [&] { cpu::generate_text(*model, flags); });
  return Status::done;
}

Status tokenize(const std::vector<std::string>& arguments) {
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
