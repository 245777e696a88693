// The description of a subcommand and its flags. The parser, configs and their schema all read it.
#pragma once

#include <deque>
#include <functional>

#include "cli/report/setting.h"
#include "core/base/error.h"
#include "core/compiler/applicability.h"

namespace ingot::cli {

/// Placeholders that end in FILE, DIR or PATH stand for paths.
bool stands_for_path(std::string_view placeholder);

struct Option {
  enum class Kind { toggle, text, integer, real, numbers };

  std::string name;
  Kind kind;
  std::string placeholder;
  std::string help;
  Group group;
  /// In --help.
  std::string heading;
  /// Stores one value or refuses it, and returns it in its one spelling.
  std::function<std::string(const std::string&)> take;
  /// What the target must have for it to apply.
  std::optional<compiler::Feature> feature = {};
  Strings choices = {};
  char letter = 0;
  bool is_list = false;
  bool splits_at_commas = false;
  /// What joins the numbers of a list in a config into one value.
  std::string joiner = {};
  /// A word that it takes in place of a path.
  std::string keyword = {};
  /// As in Setting.
  bool describes_artifact = group != Group::command;

  [[nodiscard]] bool is_keyword(const std::string& text) const;
  [[nodiscard]] bool takes_path() const { return stands_for_path(placeholder); }
  /// Its values are `NAME=VALUE`, so a config may give them as an object.
  [[nodiscard]] bool is_keyed() const { return placeholder.find('=') != std::string::npos; }
};

struct Command {
  std::string name, summary;
  Strings examples;
  /// The words that are not flags.
  std::optional<Option> operand = {};
  std::deque<Option> options = {};
  /// It gets its words as they are. Its `options` then only describe them, for completion.
  bool parses_itself = false;
  std::function<Status(const Strings& unparsed)> run = {};

  /// Null if it has none of that name.
  [[nodiscard]] const Option* find(const std::string& option) const;
  [[nodiscard]] bool takes_config() const { return find("config") != nullptr; }
};
using Commands = std::deque<Command>;

}  // namespace ingot::cli
