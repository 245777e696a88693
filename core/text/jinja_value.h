// The values of a template, which behave as Python's do.
#pragma once

#include <memory>

#include "core/text/jinja_text.h"

namespace ingot::text::jinja {

enum class Kind : uint8_t {
  undefined,
  none,
  boolean,
  integer,
  real,
  string,
  list,
  tuple,
  range,
  view,       // a dict's keys, values or items
  generator,  // always true, without a length, and used up by reading
  dict,
  name_space,
  method,
  function,
  macro,
  loop
};

class Value;
using Values = std::vector<Value>;

/// Only a namespace's items and a generator's position ever change: the sandbox forbids the rest.
struct Collection {
  Values items;
  /// Of a dict or a namespace, one for each item.
  Values keys;
  size_t position = 0;
  int nesting = 0;

  [[nodiscard]] const Value* find(const Value& key) const;
  void set(const Value& key, const Value& item);
};

class Value {
 public:
  /// None.
  Value();
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  static Value undefined(std::string_view name);
  static Value of_bool(bool value);
  static Value of_integer(int64_t value);
  static Value of_real(double value);
  static Value of_text(Text text, bool is_markup = false);
  static Value of_text(std::string_view bytes) { return of_text(Text(bytes)); }
  static Value of_items(Kind kind, Values items);
  static Value of_collection(Kind kind, Collection collection);
  /// Its one item is `owner`.
  static Value method(std::string_view name, const Value& owner);
  static Value function(std::string_view name);
  /// A macro or a loop, which the evaluator knows by its number.
  static Value handle(Kind kind, int64_t number);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is(Kind kind) const { return kind_ == kind; }
  [[nodiscard]] bool is_integral() const { return is(Kind::boolean) || is(Kind::integer); }
  [[nodiscard]] bool is_number() const { return is_integral() || is(Kind::real); }
  [[nodiscard]] bool is_indexed() const { return kind_ >= Kind::string && kind_ <= Kind::range; }
  /// A string that `safe` has marked. What is added to it gets escaped for HTML.
  [[nodiscard]] bool is_markup() const { return is_markup_; }

  /// These three fail for another kind.
  [[nodiscard]] int64_t integer() const;
  [[nodiscard]] double real() const;
  [[nodiscard]] const Text& text() const;
  [[nodiscard]] std::string_view bytes() const { return text().bytes(); }
  /// Of what is undefined, a method or a function.
  [[nodiscard]] std::string_view name() const { return text_->bytes(); }
  [[nodiscard]] int64_t number() const { return integer_; }
  [[nodiscard]] Collection& collection() const { return *collection_; }
  [[nodiscard]] const Values& items() const { return collection_->items; }

  [[nodiscard]] bool is_true() const;
  [[nodiscard]] int64_t length() const;
  /// What a loop goes over. This uses up a generator.
  [[nodiscard]] Values elements() const;
  /// For messages: "a list", or "the undefined x".
  [[nodiscard]] std::string description() const;

 private:
  Kind kind_ = Kind::none;
  bool is_markup_ = false;
  int64_t integer_ = 0;  // also the bits of a real, and the characters of a string
  std::shared_ptr<const Text> text_;
  std::shared_ptr<Collection> collection_;
};

[[noreturn]] void fail_to_be(std::string_view expected, const Value& found);
bool equal(const Value& a, const Value& b);
bool less(const Value& a, const Value& b);
/// Stable, by a key for each item.
void sort(Values& items, const Values& keys, bool descends);
/// A dict's keys and items, as tuples.
Values pairs_of(const Value& dict);

}  // namespace ingot::text::jinja
