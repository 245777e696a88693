// The flags of `ingot generate`, `embed` and `tokenize`, of a language model's executable, and of the C API's text.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/text/sampling.h"
#include "core/text/schema.h"

namespace ingot::cpu {

enum class TextCommand { generate, embed, tokenize };

/// Which flags are taken.
struct TextUse {
  TextCommand command;
  /// It holds its model, so it is given none.
  bool is_executable = false;
};

struct TextFlags {
  TextCommand command = TextCommand::generate;
  std::vector<std::string> files;
  /// Where the last of them stands among the arguments.
  int64_t file_position = 0;
  std::optional<std::string> prompt, system;
  /// Read only by the process that runs the model, since it may be standard input.
  std::string prompt_file;
  bool chat = false, raw = false, ignore_end = false, quiet = false, verbose = false, help = false;
  int64_t max_tokens = 0;  // no limit
  int64_t threads = 0;     // all that are available
  int64_t context = 0;
  int64_t repeat = 1;
  text::SamplingChoices sampling;
  std::vector<std::string> stops;
  std::shared_ptr<const text::Schema> schema;
  /// Empty for the model's own.
  std::string pooling;
  bool no_normalize = false;
};

struct TextFlag {
  std::string name;
  /// Stands for its value in the help. Empty if it takes none.
  std::string value;
  std::string help;
};

std::vector<TextFlag> list_text_flags(TextUse use);
TextFlags parse_text_flags(TextUse use, const std::vector<std::string>& arguments);
/// Takes the prompt from its file, if it has one.
TextFlags with_prompt_read(TextFlags flags);
std::string describe_text_flags(TextUse use);

/// Sets a flag that shapes an answer or an embedding, by its name without the dashes. A switch takes true or false.
void set_text_option(TextFlags& flags, const std::string& name, const std::string& value);

}  // namespace ingot::cpu
