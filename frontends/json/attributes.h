// The JSON form and default value of each common attribute name. Any other attribute is written with its kind, as in
// {"ints": [1, 2]}, so a new op needs nothing here.
#pragma once

#include "core/ir/op_def.h"

namespace ingot::json {

/// The first six are Attribute's alternatives, in order.
enum class Form { integer, real, text, dtype, ints, sizes, one_size, axis, axes };
inline constexpr std::string_view kFormTags[] = {"integer", "real", "text", "dtype", "ints", "sizes"};

constexpr Form kind_of(Form form) {
  return form == Form::one_size ? Form::sizes
         : form == Form::axis   ? Form::integer
         : form == Form::axes   ? Form::ints
                                : form;
}

struct AttributeForm {
  std::string_view name;
  Form form;
  /// As JSON; empty if it must be given.
  std::string_view fallback = {};
  /// If not 0, the list's length. A single number is then repeated that many times.
  size_t length = 0;
};

inline constexpr AttributeForm kAttributeForms[] = {
    {"after", Form::sizes},
    {"axes", Form::axes},
    {"axis", Form::axis, "-1"},
    {"before", Form::sizes},
    {"cap", Form::real, "0"},
    {"combine", Form::integer, "0"},
    {"context", Form::integer},
    {"dilations", Form::ints, "1", 2},
    {"dtype", Form::dtype},
    {"elements", Form::sizes},
    {"epsilon", Form::real, "1e-5"},
    {"exact", Form::integer, "0"},
    {"format", Form::text},
    {"groups", Form::integer, "1"},
    {"k", Form::one_size},
    {"kept", Form::integer},
    {"kernel", Form::ints, "", 2},
    {"largest", Form::integer, "1"},
    {"limit", Form::one_size},
    {"message", Form::text},
    {"name", Form::text},
    {"pad_value", Form::integer, "0"},
    {"pads", Form::sizes, "0", 4},
    {"past", Form::one_size},
    {"perm", Form::ints},
    {"scale", Form::real},
    {"shape", Form::sizes},
    {"size", Form::one_size},
    {"sizes", Form::sizes},
    {"slack", Form::one_size},
    {"start", Form::one_size, "0"},
    {"step", Form::integer, "1"},
    {"strides", Form::ints, "1", 2},
    {"symbols", Form::sizes, "[]"},
    {"trips", Form::one_size},
    {"window", Form::integer},
    {"zero_masked_rows", Form::integer, "0"},
};

/// Null for a name that is not in the list.
inline const AttributeForm* form_of(std::string_view name) {
  for (const AttributeForm& each : kAttributeForms) {
    if (each.name == name) return &each;
  }
  return nullptr;
}

}  // namespace ingot::json
