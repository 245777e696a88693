// The flags of `ingot generate`, `ingot tokenize` and a language model's executable.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/text/sampling.h"

namespace ingot::cpu {

struct TextFlags {
  std::vector<std::string> files;
  /// Where the last of them stands among the arguments.
  int64_t file_position = 0;
  std::optional<std::string> prompt, system;
  bool chat = false, raw = false, ignore_end = false, quiet = false, verbose = false, help = false;
  int64_t max_tokens = 0;  // no limit
  int64_t threads = 0;     // all that are available
  int64_t context = 0;
  int64_t repeat = 1;
  text::SamplingChoices sampling;
};

/// Which flags are taken.
enum class TextCommand { executable, generate, tokenize };

struct TextFlag {
  std::string name;
  /// Stands for its value in the help. Empty if it takes none.
  std::string value;
  std::string help;
};

std::vector<TextFlag> list_text_flags(TextCommand command);
TextFlags parse_text_flags(TextCommand command, const std::vector<std::string>& arguments);
std::string describe_text_flags(TextCommand command);

}  // namespace ingot::cpu
