#include "cli/option_table.h"

#include <algorithm>
#include <cfloat>

#include "core/support/fail.h"
#include "core/support/numbers.h"
#include "core/support/text.h"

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

bool Option::takes_path() const {
  return placeholder.ends_with("FILE") || placeholder.ends_with("DIR") || placeholder.ends_with("PATH");
}

bool Option::is_keyword(const std::string& text) const { return !keyword.empty() && lower_case(text) == keyword; }

Option& OptionTable::add(const char* name, Option::Kind kind, std::string placeholder, const char* help,
                         std::function<std::string(const std::string&)> take) {
  return command_.options.emplace_back(Option{name, kind, std::move(placeholder), help, group, std::move(take)});
}

Option& OptionTable::toggle(const char* name, bool& field, const char* help) {
  return add(name, Option::Kind::toggle, "", help, [&field](const std::string& text) {
    std::string word = chosen(text, {"true", "false"});
    field = word == "true";
    return word;
  });
}

Option& OptionTable::text(const char* name, const char* placeholder, std::string& field, const char* help) {
  return add(name, Option::Kind::text, placeholder, help, [&field](const std::string& text) { return field = text; });
}

Option& OptionTable::list(const char* name, const char* placeholder, Strings& field, const char* help) {
  Option& option = add(name, Option::Kind::text, placeholder, help,
                       [&field](const std::string& text) { return field.emplace_back(text); });
  option.is_list = true;
  option.splits_at_commas = option.placeholder.ends_with(",...");
  return option;
}

Option& OptionTable::choice(const char* name, const Strings& choices, std::string& field, const char* help) {
  Option& option = add(name, Option::Kind::text, join(choices, "|"), help,
                       [&field, choices](const std::string& text) { return field = chosen(text, choices); });
  option.choices = choices;
  return option;
}

Option& OptionTable::choices(const char* name, const Strings& choices, Strings& field, const char* help) {
  Option& option = list(name, (join(choices, "|") + ",...").c_str(), field, help);
  option.take = [&field, choices](const std::string& text) { return field.emplace_back(chosen(text, choices)); };
  option.choices = choices;
  return option;
}

Option& OptionTable::integer(const char* name, int64_t least, int64_t most, const std::function<void(int64_t)>& store,
                             const char* help) {
  return add(name, Option::Kind::integer, "N", help, [=](const std::string& text) {
    const std::optional<int64_t> number = parse_number<int64_t>(text);
    if (!number || *number < least || *number > most)
      invalid("expected an integer from {} to {}, found {}", least, most, display(text));
    store(*number);
    return std::to_string(*number);
  });
}

Option& OptionTable::real(const char* name, double least, double most, const std::function<void(double)>& store,
                          const char* help) {
  return add(name, Option::Kind::real, "X", help, [=](const std::string& text) {
    const double number = real_within(text, least, most);
    store(number);
    return fmt::format("{}", number);
  });
}

Option& OptionTable::reals(const char* name, double least, std::vector<double>& field, const char* help) {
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
