// The integer that the verifier runs the kernels' formulas on.
#pragma once

#include <cstdint>

#include "core/base/error.h"

namespace ingot::cpu {

/// Its arithmetic throws where that of an int64_t would overflow or trap.
class Checked {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): it stands in for integers
  constexpr Checked(int64_t value = 0) : value_(value) {}

  [[nodiscard]] int64_t value() const { return value_; }

  friend bool operator==(Checked a, Checked b) = default;
  friend Checked operator+(Checked a, Checked b) {
    return __builtin_add_overflow(a.value_, b.value_, &a.value_) ? overflow() : a;
  }
  friend Checked operator-(Checked a, Checked b) {
    return __builtin_sub_overflow(a.value_, b.value_, &a.value_) ? overflow() : a;
  }
  friend Checked operator*(Checked a, Checked b) {
    return __builtin_mul_overflow(a.value_, b.value_, &a.value_) ? overflow() : a;
  }
  friend Checked ceil_div(Checked a, Checked b) {
    if (b.value_ <= 0) throw Error(Status::invalid, "a size is divided by zero");
    return (a + b - 1).value_ / b.value_;
  }
  friend Checked round_up(Checked a, Checked multiple) { return ceil_div(a, multiple) * multiple; }
  friend Checked min(Checked a, Checked b) { return a.value_ < b.value_ ? a : b; }
  friend Checked max(Checked a, Checked b) { return a.value_ < b.value_ ? b : a; }

 private:
  [[noreturn]] static Checked overflow() { throw Error(Status::invalid, "a size overflows 64 bits"); }

  int64_t value_;
};

}  // namespace ingot::cpu
