// The specification's REQUIRE statements. A graph that breaks one has no defined result, so its run is stopped.
#pragma once

#include "core/eval/value_ranges.h"
#include "core/ops/ops.h"

namespace ingot::tosa {

struct Call;

class Requirements {
 public:
  explicit Requirements(Builder& builder);

  /// Those on an operator's operands. A convolution checks its own sums, and GATHER its indices.
  void check(const Call& call);
  /// Adds no check to the program where the bounds of `x` show that it holds.
  void within(const Call& call, Val x, Range range, std::string_view what);
  /// For an f32 value that becomes f16. TOSA allows it to overflow, but a model that was f32 did not.
  void fits_f16(const Call& call, Val x);

 private:
  void fits_i32(const Call& call, Val x) { within(call, x, range_of(DType::i32), "its result overflows i32"); }
  void add_check(const Call& call, Val x, Range range, const std::string& message);
  void check_power(const Call& call);
  void check_rescale(const Call& call);

  ValueRanges ranges_;
  int64_t count_ = 0;
};

}  // namespace ingot::tosa
