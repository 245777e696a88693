#pragma once

#include "core/ops/ops.h"
#include "core/tosa/graph.h"
#include "frontends/tosa/requirements.h"

namespace ingot::tosa {

/// A valid operator, with its operands in the IR.
struct Call {
  const Operator& node;
  Vals in;
  const Slot& result;
  Requirements& requirements;
  /// Whether the graph uses f16 where its source model used a wider type.
  bool is_narrowed;

  [[nodiscard]] const Fields& fields() const { return node.fields; }
  [[nodiscard]] Builder& builder() const { return in[0].builder(); }
  /// The elements of a constant operand.
  [[nodiscard]] Ints known(size_t index) const;
  /// `x` in the result's type.
  [[nodiscard]] Val as_result(Val x) const;
};

/// Convolutions, pools, MATMUL, RESIZE and the Fourier transforms.
Vals import_tensor_operator(const Call& call);
/// All other operators, except constants and control flow.
Val import_simple_operator(const Call& call);

inline Val wide(Val x) { return cast(x, DType::i64); }
/// An operand of RESCALE as i64, read as unsigned where the operator says so.
Val rescale_operand(const Call& call, size_t index);
/// Turns the per-batch indices of GATHER and SCATTER into indices over all batches. An invalid index stays invalid.
Val flat_indices(Val indices, const Dim& rows);
/// (x × multiplier + 2^(shift − 1)) >> shift, on i64.
Val apply_scale(Val x, Val multiplier, Val shift);
Val saturate(Val x, DType dtype);
/// x − zero_point as `dtype`.
Val centred(Val x, Val zero_point, DType dtype);
/// `x` with `stand_in` for NaN, if the operator ignores NaN.
Val without_nan(const Call& call, Val x, double stand_in);

}  // namespace ingot::tosa
