// Reads JSON inside users' executables, which link no library for it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot::text {

struct Json {
  enum class Kind { null, boolean, number, string, array, object };

  /// Refuses anything but one whole value.
  static Json parse(std::string_view source);

  /// The member of an object; null if there is none.
  [[nodiscard]] const Json* find(std::string_view name) const;
  [[nodiscard]] double number() const;
  /// As compact JSON.
  [[nodiscard]] std::string written() const;

  Kind kind = Kind::null;
  /// A string's contents, or how another single value is spelled.
  std::string text = {};
  /// Of a member.
  std::string key = {};
  std::vector<Json> items = {};
};

/// As a JSON string.
std::string in_quotes(std::string_view text);

}  // namespace ingot::text
