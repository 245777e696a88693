#include "core/json/document.h"

#include <algorithm>
#include <filesystem>

#include "core/base/file.h"
#include "core/support/fail.h"
#include "core/support/suggest.h"
#include "core/support/text.h"

namespace ingot::json {

bool Item::flag() const {
  if (!is(Kind::boolean)) expected("true or false");
  return whole != 0;
}

int64_t Item::integer(int64_t least, int64_t most) const {
  if (!is(Kind::integer)) expected("an integer");
  if (whole < least || whole > most) expected(fmt::format("an integer from {} to {}", least, most));
  return whole;
}

double Item::real() const {
  if (!is_number()) expected("a number");
  return number;
}

const std::string& Item::text() const {
  if (!is(Kind::text)) expected("a string");
  return spelling;
}

const std::vector<Item>& Item::list() const {
  if (!is(Kind::list)) expected("a list");
  return children;
}

const std::vector<Item>& Item::members() const {
  if (!is(Kind::object)) expected("an object");
  return children;
}

std::vector<const Item*> Item::one_or_more() const {
  if (!is(Kind::list)) return {this};
  std::vector<const Item*> items;
  for (const Item& child : children) items.push_back(&child);
  return items;
}

std::string Item::choice(const Names& choices) const {
  std::string chosen = lower_case(text());
  if (std::ranges::count(choices, chosen) == 0) expected("one of " + join(choices));
  return chosen;
}

std::string Item::path() const { return beside(*file, text()); }

const Item* Item::find(std::string_view name) const {
  const auto found = std::ranges::find(members(), name, &Item::key);
  return found == children.end() ? nullptr : &*found;
}

const Item& Item::at(std::string_view name) const {
  const Item* found = find(name);
  if (found == nullptr) refuse(fmt::format("the key \"{}\" is missing", name));
  return *found;
}

void Item::allow_only(const Names& keys) const {
  for (const Item& member : members()) {
    if (std::ranges::count(keys, member.key) == 0)
      member.refuse("unknown key " + display(member.key) + suggestion(member.key, keys));
  }
}

std::string Item::place() const { return fmt::format("{}:{}:{}", *file, line, column); }

void Item::refuse(const std::string& message) const { throw PlacedError(Status::invalid, place() + ": " + message); }

void Item::expected(const std::string& what) const {
  constexpr size_t kShown = 60;
  const std::string found = is(Kind::list)     ? "a list"
                            : is(Kind::object) ? "an object"
                            : is(Kind::text)   ? quoted(spelling.substr(0, kShown))
                                               : spelling;
  refuse(fmt::format("{}expected {}, found {}", key.empty() ? "" : display(key) + ": ", what, found));
}

void Item::blame(const std::function<void()>& body, const std::string& context) const {
  try {
    body();
  } catch (const PlacedError&) {
    throw;
  } catch (const Error& error) {
    throw PlacedError(error.status(), place() + ": " + context + (context.empty() ? "" : ": ") + error.what());
  }
}

Item parse_file(const std::string& path) { return parse(MappedFile(path).bytes(), path); }

bool looks_like_json(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return true;  // to be refused as UTF-16
  bytes = without_byte_order_mark(bytes);
  const size_t first = bytes.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && (bytes[first] == '{' || bytes[first] == '/');
}

void check_format(const Item& root, int newest, std::string_view what) {
  const Item* format = root.find("format");
  if (format == nullptr || format->integer(1) <= newest) return;
  throw PlacedError(Status::unsupported, fmt::format("{}: this {} has format {}, and this Ingot reads up to {}",
                                                     format->place(), what, format->whole, newest));
}

std::string beside(const std::string& file, std::string relative) {
  std::ranges::replace(relative, '\\', '/');
  return std::filesystem::path(file).parent_path() / relative;
}

}  // namespace ingot::json
