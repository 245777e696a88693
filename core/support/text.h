#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot {

using Strings = std::vector<std::string>;

std::string join(const Strings& parts, std::string_view separator = ", ");
/// "a, b and c", if `last` is "and".
std::string enumerated(Strings parts, std::string_view last);

/// A C++ string literal in printable ASCII, so that a name from a model stays text.
std::string quote(std::string_view text);

/// For names inside one-line messages and listings: as it is where that is unambiguous, else quoted.
std::string display(std::string_view name);

/// Each as display() shows it, with commas between.
std::string display_all(const Strings& names);

std::string lower_case(std::string text);
std::string_view without_byte_order_mark(std::string_view text);

/// "1.5 MB"
std::string byte_text(int64_t bytes);

}  // namespace ingot
