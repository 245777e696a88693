#include "core/text/jinja_value.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace ingot::text::jinja {

// Inlining these makes the first native build of a language model take much longer.
Value::Value() = default;
[[gnu::noinline]] Value::Value(const Value&) = default;
[[gnu::noinline]] Value::Value(Value&&) noexcept = default;
[[gnu::noinline]] Value& Value::operator=(const Value&) = default;
[[gnu::noinline]] Value& Value::operator=(Value&&) noexcept = default;
[[gnu::noinline]] Value::~Value() = default;

const Value* Collection::find(const Value& key) const {
  for (size_t i = 0; i < keys.size(); ++i) {
    if (equal(keys[i], key)) return &items[i];
  }
  return nullptr;
}

void Collection::set(const Value& key, const Value& item) {
  if (key.is(Kind::list) || key.is(Kind::dict)) fail_to_be("a key", key);
  if (const Value* known = find(key)) {
    items[known - items.data()] = item;
    return;
  }
  keys.push_back(key);
  items.push_back(item);
}

Value Value::handle(Kind kind, int64_t number) {
  Value value;
  value.kind_ = kind;
  value.integer_ = number;
  return value;
}

Value Value::of_bool(bool value) { return handle(Kind::boolean, value); }
Value Value::of_integer(int64_t value) { return handle(Kind::integer, value); }
Value Value::of_real(double value) { return handle(Kind::real, std::bit_cast<int64_t>(value)); }

Value Value::of_text(Text text, bool is_markup) {
  spend_on_bytes(sizeof text);
  Value value = handle(Kind::string, count_characters(text.bytes()));
  value.is_markup_ = is_markup;
  value.text_ = std::make_shared<const Text>(std::move(text));
  return value;
}

Value Value::undefined(std::string_view name) {
  Value value = of_text(name);
  value.kind_ = Kind::undefined;
  return value;
}

Value Value::function(std::string_view name) {
  Value value = of_text(name);
  value.kind_ = Kind::function;
  return value;
}

Value Value::method(std::string_view name, const Value& owner) {
  Value value = of_items(Kind::method, {owner});
  value.text_ = of_text(name).text_;
  return value;
}

Value Value::of_items(Kind kind, Values items) { return of_collection(kind, {std::move(items)}); }

Value Value::of_collection(Kind kind, Collection collection) {
  spend_on_bytes(sizeof collection + (collection.items.size() + collection.keys.size()) * sizeof(Value));
  for (const Values* values : {&collection.items, &collection.keys}) {
    for (const Value& each : *values) {
      if (each.collection_) collection.nesting = std::max(collection.nesting, each.collection_->nesting + 1);
    }
  }
  check_nesting(collection.nesting);
  Value value = handle(kind, 0);
  value.collection_ = std::make_shared<Collection>(std::move(collection));
  return value;
}

int64_t Value::integer() const {
  if (!is_integral()) fail_to_be("an integer", *this);
  return integer_;
}

double Value::real() const {
  if (!is_number()) fail_to_be("a number", *this);
  return is_integral() ? static_cast<double>(integer_) : std::bit_cast<double>(integer_);
}

const Text& Value::text() const {
  if (!is(Kind::string)) fail_to_be("a string", *this);
  return *text_;
}

bool Value::is_true() const {
  if (is(Kind::undefined) || is(Kind::none)) return false;
  if (is_number()) return real() != 0;
  return !(is_indexed() || is(Kind::view) || is(Kind::dict)) || length() > 0;
}

int64_t Value::length() const {
  if (is(Kind::undefined)) return 0;
  if (is(Kind::string)) return integer_;
  if (is(Kind::loop)) refuse("`loop` as a sequence");
  if (!is_indexed() && !is(Kind::view) && !is(Kind::dict)) fail_to_be("something with a length", *this);
  return std::ssize(items());
}

Values Value::elements() const {
  Values result;
  if (is(Kind::undefined)) return result;
  if (is(Kind::string)) {
    for (size_t at = 0, next = 0; at < text_->size(); at = next)
      result.push_back(of_text(text_->part(at, next = next_character(bytes(), at))));
    return result;
  }
  if (is(Kind::loop)) refuse("`loop` as a sequence");
  if (kind_ < Kind::list || kind_ > Kind::dict) fail_to_be("something to loop over", *this);
  const Values& all = is(Kind::dict) ? collection_->keys : items();
  spend_on_bytes(all.size() * sizeof(Value));
  result.assign(all.begin() + static_cast<int64_t>(collection_->position), all.end());
  if (is(Kind::generator)) collection_->position = all.size();
  return result;
}

std::string Value::description() const {
  constexpr const char* kNames[] = {
      "",       "none",        "a boolean", "an integer",  "a float",  "a string",   "a list",  "a tuple", "a range",
      "a view", "a generator", "a dict",    "a namespace", "a method", "a function", "a macro", "a loop"};
  return is(Kind::undefined) ? "the undefined " + std::string(name()) : kNames[static_cast<int>(kind_)];
}

void fail_to_be(std::string_view expected, const Value& found) {
  fail("expected " + std::string(expected) + ", found " + found.description());
}

bool equal(const Value& a, const Value& b) {
  const Nested nested;
  if (a.is_integral() && b.is_integral()) return a.integer() == b.integer();
  if (a.is_number() && b.is_number()) return a.real() == b.real();
  if (a.kind() != b.kind()) return false;
  switch (a.kind()) {
    case Kind::undefined:
    case Kind::none: return true;
    case Kind::string: spend(std::min(a.bytes().size(), b.bytes().size()) / 256); return a.bytes() == b.bytes();
    case Kind::list:
    case Kind::tuple:
    case Kind::range: return std::ranges::equal(a.items(), b.items(), equal);
    case Kind::dict:
      for (size_t i = 0; i < a.items().size(); ++i) {
        const Value* other = b.collection().find(a.collection().keys[i]);
        if (other == nullptr || !equal(a.items()[i], *other)) return false;
      }
      return a.length() == b.length();
    case Kind::generator:
    case Kind::name_space: return &a.collection() == &b.collection();
    default: refuse("comparing " + a.description() + " with another");
  }
}

bool less(const Value& a, const Value& b) {
  const Nested nested;
  if (a.is_integral() && b.is_integral()) return a.integer() < b.integer();
  if (a.is_number() && b.is_number()) return a.real() < b.real();
  if (a.kind() != b.kind() || !a.is_indexed() || a.is(Kind::range))
    fail("cannot order " + a.description() + " and " + b.description());
  if (a.is(Kind::string)) {
    spend(std::min(a.bytes().size(), b.bytes().size()) / 256);
    return a.bytes() < b.bytes();
  }
  const auto [left, right] = std::ranges::mismatch(a.items(), b.items(), equal);
  return right != b.items().end() && (left == a.items().end() || less(*left, *right));
}

void sort(Values& items, const Values& keys, bool descends) {
  std::vector<size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return descends ? less(keys[b], keys[a]) : less(keys[a], keys[b]); });
  Values sorted;
  for (const size_t index : order) sorted.push_back(items[index]);
  items = std::move(sorted);
}

Values pairs_of(const Value& dict) {
  if (!dict.is(Kind::dict)) fail_to_be("a dict", dict);
  Values pairs;
  for (size_t i = 0; i < dict.items().size(); ++i)
    pairs.push_back(Value::of_items(Kind::tuple, {dict.collection().keys[i], dict.items()[i]}));
  return pairs;
}

}  // namespace ingot::text::jinja
