// Values as text.
#pragma once

#include "core/text/jinja_value.h"

namespace ingot::text::jinja {

/// Python's str() and repr().
Text to_text(const Value& value);
Text to_repr(const Value& value);

/// The arguments of Python's json.dumps().
struct JsonStyle {
  bool is_ascii = false, sorts_keys = false;
  std::optional<Text> indent;
  Text between_items, after_key;
};

Text to_json(const Value& value, const JsonStyle& style);

}  // namespace ingot::text::jinja
