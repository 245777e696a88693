#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot {

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// A C++ string literal in printable ASCII, so that a name from a model stays text.
std::string quote(std::string_view text);

/// For names inside one-line messages and listings: as it is where that is unambiguous, else quoted.
std::string display(std::string_view name);

/// Each as display() shows it, with commas between.
std::string display_all(const std::vector<std::string>& names);

std::string lower_case(std::string text);
std::string_view without_byte_order_mark(std::string_view text);

/// "1.5 MB"
std::string byte_text(int64_t bytes);

}  // namespace ingot
