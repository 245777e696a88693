// nlohmann's parser reads the text. It does not tell where a value is, so that is tracked beside it.
#include <nlohmann/json.hpp>
#include <set>

#include "core/json/document.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::json {
namespace {

constexpr size_t kMaxDepth = 200;
using Kind = Item::Kind;

/// Follows the parser through text that it has accepted.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : text_(text) {}

  /// Gives `item` the position of the next token, and skips that token.
  void take_token(Item& item) {
    for (;;) {
      move_to(text_.find_first_not_of(" \t\r\n,:", at_));
      const std::string_view rest = text_.substr(at_);
      if (!rest.starts_with('/')) break;
      move_to(rest.starts_with("//") ? text_.find_first_of("\r\n", at_) : text_.find("*/", at_ + 2) + 2);
    }
    mark(item);
    size_t end = at_ + 1;
    if (text_[at_] == '"') {
      while (text_[end] != '"') end += text_[end] == '\\' ? 2 : 1;
      ++end;
    } else if (std::string_view("{}[]").find(text_[at_]) == std::string_view::npos) {
      end = text_.find_first_of(" \t\r\n,]}/", at_);
      item.spelling = text_.substr(at_, end - at_);
    }
    move_to(end);
  }

  void move_to(size_t end) {
    for (; at_ < std::min(end, text_.size()); ++at_) {
      const bool continues_a_letter = (text_[at_] & 0xC0) == 0x80;
      column_ = text_[at_] == '\n' ? 1 : column_ + (continues_a_letter ? 0 : 1);
      line_ += text_[at_] == '\n' ? 1 : 0;
    }
  }

  void mark(Item& item) const {
    item.line = line_;
    item.column = column_;
  }

 private:
  std::string_view text_;
  size_t at_ = 0;
  int line_ = 1, column_ = 1;
};

class TreeBuilder {
 public:
  TreeBuilder(std::string_view text, const std::string& name) : cursor_(text), open_(1) {
    open_[0].item.file = std::make_shared<std::string>(name);
  }
  Item root() { return std::move(open_[0].item.children.at(0)); }

  bool null() { return add(next(Kind::null)); }
  bool boolean(bool value) { return add_number(Kind::boolean, value ? 1 : 0, value ? 1 : 0); }
  bool number_integer(int64_t value) { return add_number(Kind::integer, value, static_cast<double>(value)); }
  bool number_unsigned(uint64_t value) {
    return value > INT64_MAX ? number_float(static_cast<double>(value), "")
                             : number_integer(static_cast<int64_t>(value));
  }
  bool number_float(double value, const std::string&) { return add_number(Kind::real, 0, value); }
  bool string(std::string& value) {
    Item item = next(Kind::text);
    item.spelling = value;
    return add(std::move(item));
  }
  static bool binary(nlohmann::json::binary_t&) { return false; }
  bool start_object(size_t) { return open(Kind::object); }
  bool start_array(size_t) { return open(Kind::list); }
  bool end_object() { return end_array(); }
  bool end_array() {
    Item bracket;
    cursor_.take_token(bracket);
    Item item = std::move(open_.back().item);
    open_.pop_back();
    return add(std::move(item));
  }
  bool key(std::string& name) {
    key_ = {.key = name, .file = open_[0].item.file};
    cursor_.take_token(key_);
    if (!open_.back().keys.insert(name).second) key_.refuse("the key " + display(name) + " is given twice");
    return true;
  }

  bool parse_error(size_t position, const std::string& token, const std::exception& error) {
    Item place{.file = open_[0].item.file};
    cursor_.move_to(position - 1);
    cursor_.mark(place);
    std::string why = error.what();
    why.erase(0, why.find(" - ") != std::string::npos ? why.find(" - ") + 3 : why.find("] ") + 2);
    if (const size_t echo = why.find("; last read"); echo != std::string::npos) why.resize(echo);
    const size_t last = token.find_last_of("]}");
    const bool may_trail = last != std::string::npos && last + 1 == token.size() && why.starts_with("unexpected");
    place.refuse("this is not JSON: " + why + (may_trail ? " (no comma may follow the last element)" : ""));
  }

 private:
  struct Open {
    Item item;
    std::set<std::string> keys;
  };

  /// An object's member gets the position of its key.
  Item next(Kind kind) {
    Item item{.kind = kind, .file = open_[0].item.file};
    cursor_.take_token(item);
    if (!open_.back().item.is(Kind::object)) return item;
    item.key = key_.key;
    item.line = key_.line;
    item.column = key_.column;
    return item;
  }

  bool add(Item item) {
    open_.back().item.children.push_back(std::move(item));
    return true;
  }

  bool add_number(Kind kind, int64_t whole, double number) {
    Item item = next(kind);
    item.whole = whole;
    item.number = number;
    return add(std::move(item));
  }

  bool open(Kind kind) {
    open_.push_back({next(kind), {}});
    if (open_.size() > kMaxDepth) open_.back().item.refuse(fmt::format("this is nested more than {} deep", kMaxDepth));
    return true;
  }

  Cursor cursor_;
  std::vector<Open> open_;
  Item key_;
};

}  // namespace

Item parse(std::string_view text, const std::string& name) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw PlacedError(Status::invalid, name + ": this file is UTF-16; save it as UTF-8");
  text = without_byte_order_mark(text);
  TreeBuilder builder(text, name);
  nlohmann::json::sax_parse(text.begin(), text.end(), &builder, nlohmann::json::input_format_t::json, true, true);
  return builder.root();
}

std::string quoted(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace ingot::json
