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
  /// The graph computes in f16 what its model computed in a wider type.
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
/// All others, but for constants and control flow.
Val import_simple_operator(const Call& call);

inline Val wide(Val x) { return cast(x, DType::i64); }
/// An operand of RESCALE as i64, read as unsigned where the operator says so.
Val rescale_operand(const Call& call, size_t index);
/// The indices of GATHER and SCATTER, into the rows of all batches together. One outside its batch stays out of range.
Val flat_indices(Val indices, const Dim& rows);
/// (x × multiplier + 2^(shift − 1)) >> shift, on i64.
Val apply_scale(Val x, Val multiplier, Val shift);
Val saturate(Val x, DType dtype);
/// x − zero_point as `dtype`.
Val centred(Val x, Val zero_point, DType dtype);
/// `x` with `stand_in` for NaN, if the operator ignores NaN.
Val without_nan(const Call& call, Val x, double stand_in);

}  // namespace ingot::tosa
