#include "core/text/json.h"

#include <algorithm>
#include <charconv>
#include <cstdio>

#include "core/base/error.h"
#include "core/text/unicode.h"

namespace ingot::text {
namespace {

constexpr std::string_view kEscapeLetters = "\"\\/bfnrt", kEscapedBytes = "\"\\/\b\f\n\r\t";

class JsonReader {
 public:
  explicit JsonReader(std::string_view source) : source_(source), rest_(source) {}

  Json whole() {
    take("\xEF\xBB\xBF");
    Json result = value(0);
    if (!rest_.empty()) expected("the end");
    return result;
  }

 private:
  [[noreturn]] void expected(const char* what) const {
    const auto line = 1 + std::ranges::count(source_.substr(0, source_.size() - rest_.size()), '\n');
    throw Error(Status::invalid, "line " + std::to_string(line) + ": expected " + what);
  }

  bool take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  size_t take_all(std::string_view letters) {
    const size_t count = std::min(rest_.find_first_not_of(letters), rest_.size());
    rest_.remove_prefix(count);
    return count;
  }

  void skip_spaces() { take_all(" \t\r\n"); }

  Json value(int depth) {
    constexpr int kMostDepth = 200;
    if (depth > kMostDepth) expected("at most 200 levels of nesting");
    skip_spaces();
    Json result = take("[")    ? collection(Json::Kind::array, "]", depth)
                  : take("{")  ? collection(Json::Kind::object, "}", depth)
                  : take("\"") ? Json{Json::Kind::string, string()}
                               : scalar();
    skip_spaces();
    return result;
  }

  Json collection(Json::Kind kind, const char* end, int depth) {
    Json result{kind};
    skip_spaces();
    if (take(end)) return result;
    do {
      std::string key;
      if (kind == Json::Kind::object) {
        skip_spaces();
        if (!take("\"")) expected("a key in double quotes");
        key = string();
        skip_spaces();
        if (!take(":")) expected("a colon");
      }
      result.items.emplace_back(value(depth + 1)).key = key;
    } while (take(","));
    if (!take(end)) expected("a comma or a closing bracket");
    return result;
  }

  Json scalar() {
    if (take("null")) return {Json::Kind::null, "null"};
    for (const char* word : {"true", "false"}) {
      if (take(word)) return {Json::Kind::boolean, word};
    }
    const char* start = rest_.data();
    const auto digits = [&] {
      if (take_all("0123456789") == 0) expected("a JSON value");
    };
    take("-");
    if (!take("0")) digits();
    if (take(".")) digits();
    if (take("e") || take("E")) {
      if (!take("+")) take("-");
      digits();
    }
    return {Json::Kind::number, {start, rest_.data()}};
  }

  uint32_t code_unit() {
    uint32_t unit = 0;
    if (rest_.size() < 4 || std::from_chars(rest_.data(), rest_.data() + 4, unit, 16).ptr != rest_.data() + 4)
      expected("four hexadecimal digits");
    rest_.remove_prefix(4);
    return unit;
  }

  std::string string() {
    std::string text;
    while (!take("\"")) {
      if (take("\\u")) {
        uint32_t code = code_unit();
        if (code >> 10 == 0x36 && take("\\u")) code = 0x10000 + ((code & 0x3FF) << 10 | (code_unit() & 0x3FF));
        text += to_utf8(code);
        continue;
      }
      const bool is_escaped = take("\\");
      if (rest_.empty() || rest_[0] == '\n') expected("a closing quote");
      if (is_escaped && kEscapeLetters.find(rest_[0]) == std::string_view::npos) expected("an escape that JSON has");
      text += is_escaped ? kEscapedBytes[kEscapeLetters.find(rest_[0])] : rest_[0];
      rest_.remove_prefix(1);
    }
    return text;
  }

  std::string_view source_, rest_;
};

}  // namespace

Json Json::parse(std::string_view source) { return JsonReader(source).whole(); }

const Json* Json::find(std::string_view name) const {
  const auto found = std::ranges::find(items, name, &Json::key);
  return kind == Kind::object && found != items.end() ? &*found : nullptr;
}

double Json::number() const {
  double value = 0;
  if (kind != Kind::number || std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc())
    throw Error(Status::invalid, key + ": expected a number, found " + written());
  return value;
}

std::string Json::written() const {
  if (kind < Kind::array) return kind == Kind::string ? in_quotes(text) : text;
  std::string inside;
  for (const Json& item : items)
    inside += (inside.empty() ? "" : ",") + (kind == Kind::object ? in_quotes(item.key) + ":" : "") + item.written();
  return kind == Kind::object ? "{" + inside + "}" : "[" + inside + "]";
}

std::string in_quotes(std::string_view text) {
  std::string quoted = "\"";
  for (const char byte : text) {
    char escape[8] = {'\\', byte == '\n' ? 'n' : byte};
    const bool is_control = static_cast<uint8_t>(byte) < ' ';
    if (is_control && byte != '\n') std::snprintf(escape, sizeof escape, "\\u%04x", static_cast<uint8_t>(byte));
    is_control || byte == '"' || byte == '\\' ? quoted += escape : quoted += byte;
  }
  return quoted + '"';
}

}  // namespace ingot::text
