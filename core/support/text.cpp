#include "core/support/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace ingot {

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string enumerated(Strings parts, std::string_view last) {
  if (parts.size() < 2) return join(parts);
  const std::string end = parts.back();
  parts.pop_back();
  return fmt::format("{} {} {}", join(parts), last, end);
}

std::string quote(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char letter : text) {
    // A question mark could start a trigraph.
    const bool plain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\' && letter != '?';
    literal += plain ? std::string(1, static_cast<char>(letter)) : fmt::format("\\{:03o}", letter);
  }
  return literal + '"';
}

std::string display(std::string_view name) {
  const bool plain = std::ranges::none_of(name, [](unsigned char letter) { return letter <= ' ' || letter == 0x7F; });
  return plain && !name.empty() ? std::string(name) : quote(name);
}

std::string display_all(const std::vector<std::string>& names) {
  std::vector<std::string> shown;
  for (const std::string& name : names) shown.push_back(display(name));
  return join(shown);
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

std::string byte_text(int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  auto amount = static_cast<double>(bytes) / 1000;
  std::string_view units = "kMGTPE";
  for (; amount >= 1000; amount /= 1000) units.remove_prefix(1);
  return fmt::format("{:.1f} {}B", amount, units[0]);
}

}  // namespace ingot
