// Makes the options of one command, each with the parser of its values.
#pragma once

#include "cli/options/option.h"

namespace ingot::cli {

class OptionTable {
 public:
  using Store = std::function<void(const std::string&)>;

  explicit OptionTable(Command& command) : command_(command) {}

  /// For the options that are added next.
  void begin_group(Group group, std::string heading = "Options", std::optional<compiler::Feature> feature = {});

  Option& toggle(const std::string& name, bool& field, const std::string& help);
  /// An empty value counts as none, so that a script may pass a variable that is not set.
  Option& text(const std::string& name, const std::string& placeholder, const Store& store, const std::string& help);
  Option& list(const std::string& name, const std::string& placeholder, const Store& store, const std::string& help);
  /// In any letter case.
  Option& choice(const std::string& name, const Strings& choices, const Store& store, const std::string& help);
  Option& choices(const std::string& name, const Strings& choices, const Store& store, const std::string& help);
  Option& integer(const std::string& name, int64_t least, int64_t most, const std::function<void(int64_t)>& store,
                  const std::string& help);
  Option& real(const std::string& name, double least, double most, const std::function<void(double)>& store,
               const std::string& help);
  /// Separated by commas.
  Option& reals(const std::string& name, double least, std::vector<double>& field, const std::string& help);

  /// A choice among some values of an enum that has a name_of().
  template <class Enum, class Field>
  Option& choice_of(const std::string& name, std::vector<Enum> values, Field& field, const std::string& help) {
    Strings names;
    for (const Enum value : values) names.emplace_back(name_of(value));
    const auto store = [values, &field](const std::string& word) {
      for (const Enum value : values) {
        if (word == name_of(value)) field = value;
      }
    };
    return choice(name, names, store, help);
  }

  [[nodiscard]] bool has(const std::string& name) const { return command_.find(name) != nullptr; }
  /// Makes the option that was added last the command's operand.
  void as_operand();

 private:
  Option& add(const std::string& name, Option::Kind kind, const std::string& placeholder, const std::string& help,
              std::function<std::string(const std::string&)> take);

  Command& command_;
  Group group_ = Group::command;
  std::string heading_ = "Options";
  std::optional<compiler::Feature> feature_;
};

template <class Field>
auto into(Field& field) {
  return [&field](const auto& value) { field = value; };
}

inline auto onto(Strings& list) {
  return [&list](const std::string& value) { list.push_back(value); };
}

}  // namespace ingot::cli
