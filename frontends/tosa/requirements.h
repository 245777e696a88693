// The specification's REQUIRE statements. A graph that breaks one has no defined result, so its run is stopped.
#pragma once

#include "core/eval/value_ranges.h"
#include "core/ops/ops.h"

namespace ingot::tosa {

struct Call;

class Requirements {
 public:
  /// `name` tells its checks from those of other graphs in the module.
  Requirements(Builder& builder, std::string name);

  /// Checks the requirements on an operator's operands. A convolution checks its own sums, and GATHER its indices.
  void check(const Call& call);
  /// Requires `x` to lie in `range`. Adds a run-time check only if interval analysis cannot prove that.
  void within(const Call& call, Val x, Range range, std::string_view what);
  /// Requires an f32 value to fit f16. TOSA allows the overflow, but the f32 source model did not overflow.
  void fits_f16(const Call& call, Val x);

 private:
  void fits_i32(const Call& call, Val x) { within(call, x, range_of(DType::i32), "its result overflows i32"); }
  void add_check(const Call& call, Val x, Range range, const std::string& message);
  void check_power(const Call& call);
  void check_rescale(const Call& call);

  ValueRanges ranges_;
  std::string name_;
  int64_t count_ = 0;
};

}  // namespace ingot::tosa
