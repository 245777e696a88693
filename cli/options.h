// The one table of subcommands and flags. The parser, configs, completion and `inspect` all read it.
#pragma once

#include <deque>
#include <functional>

#include "cli/commands.h"

namespace ingot::cli {

struct Option {
  enum class Kind { toggle, text, integer, real, numbers };

  std::string name;
  Kind kind;
  std::string placeholder;  // FILE, DIR and PATH, alone or after `=`, stand for paths
  std::string help;
  Group group;
  /// Stores one value or refuses it, and returns it in its one spelling.
  std::function<std::string(const std::string&)> take;
  Strings choices = {};
  char letter = 0;
  bool is_list = false;
  bool splits_at_commas = false;
  /// What joins the numbers of a list in a config into one value.
  std::string joiner = {};
  /// A word that it takes in place of a path.
  std::string keyword = {};

  [[nodiscard]] bool is_keyword(const std::string& text) const;
  [[nodiscard]] bool takes_path() const;
  /// Its values are `NAME=VALUE`, so a config may give them as an object.
  [[nodiscard]] bool is_keyed() const { return placeholder.find('=') != std::string::npos; }
};

struct Command {
  std::string name, summary;
  Strings examples;
  /// The words that are not flags.
  std::optional<Option> operand = {};
  std::deque<Option> options = {};
  /// Set for a command that parses its own flags: the help on them.
  std::string own_flags = {};
  std::function<Status(const Strings& unparsed)> run = {};
};
using Commands = std::deque<Command>;

/// Where the options store their values.
struct Flags {
  BuildFlags build;
  CompileFlags compile;
  RunFlags run;
  InspectFlags inspect;
  ProfileFlags profile;
  CheckFlags check;
  std::string preset, shell;
  bool quiet = false, verbose = false;
};

Commands make_commands(Flags& flags);

/// The heading of a group in --help.
const char* title_of(Group group);

}  // namespace ingot::cli
