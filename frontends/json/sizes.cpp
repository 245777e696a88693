#include "frontends/json/sizes.h"

#include <algorithm>
#include <charconv>

#include "core/support/fail.h"
#include "core/support/suggest.h"
#include "core/support/text.h"

namespace ingot::json {
namespace {

constexpr int kMaxNesting = 200;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.' || letter == '#';
}

class SizeParser {
 public:
  SizeParser(std::string_view text, SizeLookup lookup) : whole_(text), rest_(text), lookup_(std::move(lookup)) {}

  bool take(char letter) {
    skip_spaces();
    if (!rest_.starts_with(letter)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void require(char letter) {
    if (!take(letter)) expected(fmt::format("'{}'", letter));
  }

  void require_end() {
    skip_spaces();
    if (!rest_.empty()) expected("nothing more");
  }

  std::string word() {
    skip_spaces();
    const std::string_view found = rest_.substr(0, std::ranges::find_if_not(rest_, is_name_letter) - rest_.begin());
    if (found.empty()) expected("a number or a name");
    rest_.remove_prefix(found.size());
    return std::string(found);
  }

  Dim sum() {
    for (Dim total = term();;) {
      if (take('+')) {
        total += term();
      } else if (take('-')) {
        total = total - term();
      } else {
        return total;
      }
    }
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size())); }

  [[noreturn]] void expected(const std::string& what) const {
    invalid("in {}, expected {} at character {}", quote(whole_), what, whole_.size() - rest_.size() + 1);
  }

  Dim term() {
    for (Dim total = factor();;) {
      if (take('*')) {
        total *= factor();
      } else if (take('/')) {
        total = floor_div(total, factor());
      } else if (take('%')) {
        const Dim divisor = factor();
        total = total - floor_div(total, divisor) * divisor;
      } else {
        return total;
      }
    }
  }

  Dim factor() {
    if (++nesting_ > kMaxNesting) invalid("a size is nested more than {} deep", kMaxNesting);
    Dim result = take('-') ? -factor() : take('(') ? bracketed() : take('`') ? lookup_(backticked()) : named(word());
    --nesting_;
    return result;
  }

  Dim bracketed() {
    Dim inner = sum();
    require(')');
    return inner;
  }

  /// Two backticks stand for one.
  std::string backticked() {
    for (std::string name;; name += '`', rest_.remove_prefix(1)) {
      const size_t end = rest_.find('`');
      if (end == std::string_view::npos) expected("a closing backtick");
      name += rest_.substr(0, end);
      rest_.remove_prefix(end + 1);
      if (!rest_.starts_with('`')) return name;
    }
  }

  Dim named(const std::string& name) {
    if (is_digit(name[0])) {
      int64_t number = 0;
      const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
      if (error != std::errc() || *end != '\0') invalid("in {}, {} is not an integer", quote(whole_), name);
      return number;
    }
    if (!take('(')) return lookup_(name);
    const Strings functions{"min", "max", "floordiv", "broadcast"};
    if (std::ranges::count(functions, name) == 0)
      invalid("no function is named {}{}", name, suggestion(name, functions));
    const Dim left = sum();
    require(',');
    const Dim right = bracketed();
    if (name == "broadcast") return broadcast_size(left, right);
    return name == "min" ? min(left, right) : name == "max" ? max(left, right) : floor_div(left, right);
  }

  std::string_view whole_, rest_;
  SizeLookup lookup_;
  int nesting_ = 0;
};

std::string symbol_text(const Atom& atom) {
  if (!atom.name.empty() && !is_digit(atom.name[0]) && std::ranges::all_of(atom.name, is_name_letter)) return atom.name;
  std::string text = "`";
  for (const char letter : atom.name) text.append(letter == '`' ? 2 : 1, letter);
  return text + '`';
}

}  // namespace

Dim parse_size(std::string_view text, const SizeLookup& lookup) {
  SizeParser parser(text, lookup);
  Dim size = parser.sum();
  parser.require_end();
  return size;
}

DType parse_dtype(const std::string& name) {
  std::string wanted = lower_case(name);
  if (wanted == "bfloat16") return DType::bf16;
  for (const std::string_view kind : {"float", "int", "uint"}) {
    if (wanted.starts_with(kind)) wanted.erase(1, kind.size() - 1);  // NumPy's spelling
  }
  std::vector<std::string> known;
  for (const DTypeInfo& each : kDTypes) {
    if (wanted == each.name) return static_cast<DType>(known.size());
    known.emplace_back(each.name);
  }
  invalid("no element type is named {}{}", display(name), suggestion(name, known));
}

Type parse_type(std::string_view text, const std::function<Dim(const std::string&, size_t)>& lookup) {
  Type type;
  SizeParser parser(text, [&](const std::string& name) { return lookup(name, type.shape.size()); });
  type.dtype = parse_dtype(parser.word());
  parser.require('[');
  while (!parser.take(']')) {
    if (!type.shape.empty()) parser.require(',');
    type.shape.push_back(parser.sum());
    if (type.rank() > kMaxRank) unsupported("the rank is past the limit of {}", kMaxRank);
  }
  parser.require_end();
  if (is_static(type.shape)) element_count(to_ints(type.shape));
  return type;
}

std::string size_text(const Dim& size, Symbols& symbols) {
  return size.text([&](const Atom& symbol) {
    symbols[symbol.name] = symbol.bounds;
    return symbol_text(symbol);
  });
}

std::string type_text(const Type& type, Symbols& symbols) {
  std::vector<std::string> sizes;
  for (const Dim& size : type.shape) sizes.push_back(size_text(size, symbols));
  return fmt::format("{}[{}]", name_of(type.dtype), join(sizes));
}

}  // namespace ingot::json
