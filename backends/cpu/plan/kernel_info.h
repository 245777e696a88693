// The list of kernels as data, for code that treats them all alike. kernels/fields.h says what the parts mean.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "backends/cpu/plan/enums.h"
#include "backends/cpu/plan/plan.h"

namespace ingot::cpu {

struct Field {
  std::string_view name;
  int64_t default_value;
  /// The enum that it holds a value of; null for a number.
  const EnumInfo* choices;
};

/// A call's work(), cost(), scratch() and most_parts().
struct Launch {
  int64_t items = 0;
  int64_t cost = 0;
  int64_t scratch_bytes = 0;
  int64_t most_parts = 1;
};

/// The extents of an elementwise program: all outer axes together, rows, columns.
using Space = std::array<int64_t, 3>;

/// A value for each of a kernel's fields.
using Fields = std::span<const int64_t>;
inline constexpr size_t kMaxFields = 48;
/// For each operand, and then zeros.
using Footprint = std::array<int64_t, 8>;

struct KernelInfo {
  const char* name;
  const char* struct_name;
  std::vector<Field> fields;
  std::span<const Operand> operands;

  // The struct's formulas. Each takes a value for every field, and throws if a result overflows.
  bool (*is_valid)(Fields fields);
  Launch (*launch)(Fields fields);
  int64_t (*scratch)(Fields fields);
  Footprint (*footprint)(Fields fields);
  /// Null unless the kernel takes a program.
  Space (*space)(Fields fields);

  [[nodiscard]] bool takes_program() const { return space != nullptr; }
};

const KernelInfo& info(Kernel kernel);

/// The values of a call's fields, given one for each slot of its plan.
Ints field_values(const Instruction& call, const int64_t* sizes);

/// A parameter struct as an array, which it is laid out as, since its only members are its fields.
template <template <class> class Params, class I>
std::span<const I> fields_of(const Params<I>& params) {
  return {reinterpret_cast<const I*>(&params), sizeof params / sizeof(I)};
}

/// The reverse: a parameter struct from a value for each field.
template <template <class> class Params, class I>
Params<I> params_from(Fields fields) {
  Params<I> params{};
  std::copy_n(fields.begin(), sizeof params / sizeof(I), reinterpret_cast<I*>(&params));
  return params;
}

}  // namespace ingot::cpu
