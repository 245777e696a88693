// A JSON parser for hand-written files: comments are allowed, and every value keeps its position for error messages.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/base/error.h"

namespace ingot::json {

using Names = std::vector<std::string>;

/// An error whose message already starts with a file position.
struct PlacedError : Error {
  using Error::Error;
};

struct Item {
  enum class Kind { null, boolean, integer, real, text, list, object };

  Kind kind = Kind::null;
  std::string key;       // in the object around it
  std::string spelling;  // a text's content; a number or a boolean as it is written
  int64_t whole = 0;
  double number = 0;
  std::vector<Item> children;  // in the file's order
  std::shared_ptr<const std::string> file;
  int line = 0, column = 0;

  [[nodiscard]] bool is(Kind other) const { return kind == other; }
  [[nodiscard]] bool is_number() const { return is(Kind::integer) || is(Kind::real); }

  // Each refuses a value of another kind.
  [[nodiscard]] bool flag() const;
  [[nodiscard]] int64_t integer(int64_t least = INT64_MIN, int64_t most = INT64_MAX) const;
  [[nodiscard]] double real() const;
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] const std::vector<Item>& list() const;
  [[nodiscard]] const std::vector<Item>& members() const;
  /// The elements of a list. Any other value counts as a list of one.
  [[nodiscard]] std::vector<const Item*> one_or_more() const;
  /// The text in lower case, which must be among `choices`.
  [[nodiscard]] std::string choice(const Names& choices) const;
  /// The text as a path, relative to the folder of this item's file.
  [[nodiscard]] std::string path() const;

  /// Null if the object has no such key.
  [[nodiscard]] const Item* find(std::string_view name) const;
  [[nodiscard]] const Item& at(std::string_view name) const;
  /// Refuses every other key, and suggests the nearest.
  void allow_only(const Names& keys) const;

  /// "model.json:12:5"
  [[nodiscard]] std::string place() const;
  [[noreturn]] void refuse(const std::string& message) const;
  [[noreturn]] void expected(const std::string& what) const;
  /// Runs `body`. If it throws an error without a position, adds this item's position and `context`.
  void blame(const std::function<void()>& body, const std::string& context = "") const;
};

/// `name` stands for the text in errors.
Item parse(std::string_view text, const std::string& name);
Item parse_file(const std::string& path);
/// Whether the bytes start as a JSON object does.
bool looks_like_json(std::string_view bytes);
/// Refuses a "format" above `newest`. Without the key, the format is 1.
void check_format(const Item& root, int newest, std::string_view what);

/// A JSON string. Bytes that are not UTF-8 become replacement characters.
std::string quoted(const std::string& text);
/// Resolves a path that `file` names, relative to that file's folder. Backslashes count as separators.
std::string beside(const std::string& file, std::string relative);

}  // namespace ingot::json
