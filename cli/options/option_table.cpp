#include "cli/options/option_table.h"

#include <algorithm>
#include <cfloat>

#include "core/support/fail.h"
#include "core/support/numbers.h"

namespace ingot::cli {
namespace {

std::string chosen(const std::string& text, const Strings& choices) {
  std::string word = lower_case(std::string(trimmed(text)));
  if (std::ranges::count(choices, word) == 0) invalid("expected one of {}, found {}", join(choices), display(text));
  return word;
}

double real_within(std::string_view text, double least, double most) {
  const std::optional<double> number = parse_number<double>(text);
  if (number && *number >= least && *number <= most) return *number;
  const std::string range = most < DBL_MAX ? fmt::format("a number from {} to {}", least, most)
                            : least > 0    ? "a positive number"
                                           : "a number";
  invalid("expected {}, found {}", range, display(text));
}

}  // namespace

bool stands_for_path(std::string_view placeholder) {
  return placeholder.ends_with("FILE") || placeholder.ends_with("DIR") || placeholder.ends_with("PATH");
}

bool Option::is_keyword(const std::string& text) const { return !keyword.empty() && lower_case(text) == keyword; }

const Option* Command::find(const std::string& option) const {
  const auto found = std::ranges::find(options, option, &Option::name);
  return found == options.end() ? nullptr : &*found;
}

void OptionTable::begin_group(Group group, std::string heading, std::optional<compiler::Feature> feature) {
  group_ = group;
  heading_ = std::move(heading);
  feature_ = feature;
}

Option& OptionTable::add(const std::string& name, Option::Kind kind, const std::string& placeholder,
                         const std::string& help, std::function<std::string(const std::string&)> take) {
  return command_.options.emplace_back(
      Option{name, kind, placeholder, help, group_, heading_, std::move(take), feature_});
}

Option& OptionTable::toggle(const std::string& name, bool& field, const std::string& help) {
  return add(name, Option::Kind::toggle, "", help, [&field](const std::string& text) {
    std::string word = chosen(text, {"true", "false"});
    field = word == "true";
    return word;
  });
}

Option& OptionTable::text(const std::string& name, const std::string& placeholder, const Store& store,
                          const std::string& help) {
  return add(name, Option::Kind::text, placeholder, help, [store](const std::string& text) {
    if (!text.empty()) store(text);
    return text;
  });
}

Option& OptionTable::list(const std::string& name, const std::string& placeholder, const Store& store,
                          const std::string& help) {
  Option& option = add(name, Option::Kind::text, placeholder, help, [store](const std::string& text) {
    store(text);
    return text;
  });
  option.is_list = true;
  option.splits_at_commas = placeholder.ends_with(",...");
  return option;
}

Option& OptionTable::choice(const std::string& name, const Strings& choices, const Store& store,
                            const std::string& help) {
  Option& option = add(name, Option::Kind::text, join(choices, "|"), help, [store, choices](const std::string& text) {
    std::string word = chosen(text, choices);
    store(word);
    return word;
  });
  option.choices = choices;
  return option;
}

Option& OptionTable::choices(const std::string& name, const Strings& choices, const Store& store,
                             const std::string& help) {
  Option& option = choice(name, choices, store, help);
  option.placeholder += ",...";
  option.is_list = option.splits_at_commas = true;
  return option;
}

Option& OptionTable::integer(const std::string& name, int64_t least, int64_t most,
                             const std::function<void(int64_t)>& store, const std::string& help) {
  return add(name, Option::Kind::integer, "N", help, [=](const std::string& text) {
    const std::optional<int64_t> number = parse_number<int64_t>(text);
    if (!number || *number < least || *number > most)
      invalid("expected an integer from {} to {}, found {}", least, most, display(text));
    store(*number);
    return std::to_string(*number);
  });
}

Option& OptionTable::real(const std::string& name, double least, double most, const std::function<void(double)>& store,
                          const std::string& help) {
  return add(name, Option::Kind::real, "X", help, [=](const std::string& text) {
    const double number = real_within(text, least, most);
    store(number);
    return fmt::format("{}", number);
  });
}

Option& OptionTable::reals(const std::string& name, double least, std::vector<double>& field, const std::string& help) {
  Option& option = add(name, Option::Kind::numbers, "X,...", help, [&field, least](const std::string& text) {
    Strings spelt;
    field.clear();
    for (const std::string& part : split(text, ","))
      spelt.push_back(fmt::format("{}", field.emplace_back(real_within(part, least, DBL_MAX))));
    return join(spelt, ",");
  });
  option.joiner = ",";
  return option;
}

void OptionTable::as_operand() {
  command_.operand = std::move(command_.options.back());
  command_.options.pop_back();
}

}  // namespace ingot::cli
