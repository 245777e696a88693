// Makes the options of one command, each with the parser of its values.
#pragma once

#include "cli/options.h"

namespace ingot::cli {

class OptionTable {
 public:
  explicit OptionTable(Command& command) : command_(command) {}

  /// Of the options that are added next.
  Group group = Group::command;

  Option& toggle(const char* name, bool& field, const char* help);
  Option& text(const char* name, const char* placeholder, std::string& field, const char* help);
  Option& list(const char* name, const char* placeholder, Strings& field, const char* help);
  /// In any letter case.
  Option& choice(const char* name, const Strings& choices, std::string& field, const char* help);
  Option& choices(const char* name, const Strings& choices, Strings& field, const char* help);
  Option& integer(const char* name, int64_t least, int64_t most, const std::function<void(int64_t)>& store,
                  const char* help);
  Option& real(const char* name, double least, double most, const std::function<void(double)>& store, const char* help);
  /// Separated by commas.
  Option& reals(const char* name, double least, std::vector<double>& field, const char* help);

  /// Makes the option that was added last the command's operand.
  void as_operand();

 private:
  Option& add(const char* name, Option::Kind kind, std::string placeholder, const char* help,
              std::function<std::string(const std::string&)> take);

  Command& command_;
};

template <class Field>
auto into(Field& field) {
  return [&field](auto value) { field = value; };
}

}  // namespace ingot::cli
