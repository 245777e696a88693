#include "core/passes/quantized.h"

#include <algorithm>

#include "core/ir/fold.h"
#include "core/ops/integer_products.h"
#include "core/passes/passes.h"

namespace ingot {
namespace {

/// The axes from `first` up to `end` become the one at `place`.
struct MergedAxes {
  int64_t first, end, place;
};

/// Where `axis` of `from` is in `to`, unless the reshape splits it.
std::optional<MergedAxes> axis_after_reshape(const Shape& from, int64_t axis, const Shape& to) {
  for (int64_t first = axis; first >= 0; --first) {
    for (int64_t end = axis + 1; end <= std::ssize(from); ++end) {
      for (int64_t place = 0; place < std::ssize(to); ++place) {
        if (to[place] == product(from, first, end) && product(to, 0, place) == product(from, 0, first))
          return {{first, end, place}};
      }
    }
  }
  return std::nullopt;
}

std::optional<Quantized> reshaped(const Quantized& source, const Shape& shape) {
  const int64_t rank = std::ssize(shape);
  const Val stored = reshape(source.stored, shape);
  if (source.is_per_tensor())
    return {{stored, reshape(source.scale, Shape(rank, 1)), reshape(source.zero_point, Shape(rank, 1))}};
  for (int64_t axis = 0; axis < source.stored.rank(); ++axis) {
    if (!source.varies_only_along(axis)) continue;
    const std::optional<MergedAxes> merged = axis_after_reshape(source.stored.shape(), axis, shape);
    if (!merged || !shape[merged->place].is_static()) continue;
    Shape group(source.stored.rank(), 1);
    for (int64_t each = merged->first; each < merged->end; ++each) group[each] = source.stored.dim(each);
    const auto moved = [&](Val part) {
      return along_axis(part.count() == 1 ? part : broadcast(part, group), merged->place, rank);
    };
    return {{stored, moved(source.scale), moved(source.zero_point)}};
  }
  return std::nullopt;
}

bool is_eight_bit(const Quantized& x) { return x.stored.dtype() == DType::u8 || x.stored.dtype() == DType::i8; }

Val integer_product(Val x) {
  if ((!x.is(op::conv) && !x.is(op::matmul)) || x.dtype() != DType::f32) return {};
  const std::optional<Quantized> a = as_quantized(x.operand(0));
  const std::optional<Quantized> b = as_quantized(x.operand(1));
  if (!a || !b || !is_eight_bit(*a) || !is_eight_bit(*b)) return {};
  if (!a->is_per_tensor() || !b->varies_only_along(x.is(op::conv) ? 0 : -1)) return {};
  const Val sums = x.is(op::conv) ? integer_conv(a->stored, a->zero_point, b->stored, b->zero_point,
                                                 window_of(x.node()), x.node().integer("groups"))
                                  : integer_matmul(a->stored, a->zero_point, b->stored, b->zero_point);
  const Val real = cast(sums, DType::f32) * (flatten(a->scale) * flatten(b->scale));
  return x.operands().size() > 2 ? real + x.operand(2) : real;
}

/// A stored bias or scale becomes a float constant, which other rules know. A product's weights have more axes.
Val dequantize_vector(Val x) {
  const auto is_constant = [](Val each) { return each.is(op::constant); };
  return x.is(op::dequantize) && x.rank() <= 1 && std::ranges::all_of(x.operands(), is_constant) ? decomposed(x)
                                                                                                 : Val();
}

/// The CPU multiplies u8 by i8, so activations are quantized to u8, and shifted only for readers that need i8.
Val quantize_unsigned(Val x) {
  if (!x.is(op::quantize) || x.dtype() != DType::i8 || !x.operand(2).scalar()) return {};
  // A product's weights stay as they are.
  if (x.operand(0).is(op::constant)) return {};
  return shifted_to(DType::i8, with_operands(x, {x.operand(0), x.operand(1), shifted_to(DType::u8, x.operand(2))}));
}

Val dequantize_unsigned(Val x) {
  if (!x.is(op::dequantize) || x.operand(0).dtype() != DType::i8 || x.operand(2).dtype() != DType::i8) return {};
  const Val stored = x.operand(0);
  if (!stored.is(op::bit_xor) || stored.operand(1).scalar() != -128 || !stored.operand(0).is(op::cast)) return {};
  const Val unshifted = stored.operand(0).operand(0);
  if (unshifted.dtype() != DType::u8 || unshifted.shape() != stored.shape()) return {};
  return with_operands(x, {unshifted, x.operand(1), shifted_to(DType::u8, x.operand(2))});
}

/// `x / scale` with the division folded into constants. `x` must be an integer conv or matmul times a constant,
/// optionally followed by additions of constants and by clamps.
Val divided_sums(Val x, Val scale, size_t steps = 0) {
  if (steps == kMaxFusedNodes) return {};
  if (!x.is(op::mul) && !x.is(op::add) && !x.is(op::min) && !x.is(op::max)) return {};
  if (!x.operand(1).is(op::constant)) return {};
  const Val inner = x.operand(0);
  if (x.is(op::mul)) {
    const bool has_sums = inner.is(op::cast) && inner.operand(0).dtype() == DType::i32;
    const Val sums = has_sums ? inner.operand(0) : inner;
    const Val product = has_sums && (sums.is(op::add) || sums.is(op::sub)) ? sums.operand(0) : sums;
    return has_sums && (product.is(op::conv) || product.is(op::matmul)) ? inner * (x.operand(1) / scale) : Val();
  }
  const Val divided = divided_sums(inner, scale, steps + 1);
  return divided ? with_operands(x, {divided, x.operand(1) / scale}) : Val();
}

/// Requantizes by one multiplication, as ONNX Runtime's integer kernels do.
Val fold_output_scale(Val x) {
  if (!x.is(op::quantize) || x.operand(0).dtype() != DType::f32 || x.operand(1).dtype() != DType::f32) return {};
  const double scale = x.operand(1).scalar().value_or(0);
  const Val divided = scale > 0 && scale != 1 ? divided_sums(x.operand(0), x.operand(1)) : Val();
  return divided ? quantize(divided, x.builder().scalar(DType::f32, 1), x.operand(2)) : Val();
}

/// Data that is only moved or max-pooled between a dequantize and a quantize with equal parameters stays in integers.
Val skip_round_trip(Val x) {
  if (!x.is(op::quantize) || !is_integer(x.dtype()) || size_of(x.dtype()) > 1 || x.operand(0).dtype() != DType::f32)
    return {};
  const Val real = x.operand(0);
  const std::optional<Quantized> source = as_quantized(real.is(op::max_pool) ? real.operand(0) : real);
  const std::optional<double> scale = x.operand(1).scalar();
  const std::optional<double> zero_point = x.operand(2).scalar();
  if (!source || !scale || !zero_point || *scale <= 0 || source->stored.dtype() != x.dtype()) return {};
  if (source->scale.scalar() != scale || source->zero_point.scalar() != zero_point) return {};
  return real.is(op::max_pool) ? with_operands(real, {source->stored}) : source->stored;
}

/// Rebuilds a function of one u8 tensor on all 256 values.
class Tabulation {
 public:
  Val source;
  /// Whether it does more than change the scale, which is better fused with its neighbours.
  bool is_worth_it = false;

  Val of(Val x) {
    if (x.is(op::constant)) return x.count() == 1 ? reshape(x, {1}) : Val();
    if (++visits_ > kMostVisits) return {};
    if (x.is(op::lookup)) {
      const Val inner = of(x.operand(0));
      is_worth_it = true;
      return inner && x.operand(1).is(op::constant) ? folded(gather(x.operand(1), folded(cast(inner, DType::i64)), 0))
                                                    : Val();
    }
    // It does not look past a quantize, whose result is smaller than what it is made from.
    if (x.dtype() == DType::u8 && visits_ > 1) {
      if (source && source != x) return {};
      source = x;
      return x.builder().constant(Tensor::of_integers(DType::u8, {256}, axis_range(0, 256)));
    }
    if (!is_kind(x, OpKind::elementwise)) return {};
    Vals operands = x.operands();
    for (Val& operand : operands) {
      if (operand = of(operand); !operand) return {};
    }
    is_worth_it |= !x.is(op::quantize) && !x.is(op::dequantize) && !x.is(op::min) && !x.is(op::max);
    return folded(with_operands(x, operands));
  }

 private:
  static constexpr int kMostVisits = 32;

  static Val folded(Val x) {
    if (x.is(op::constant)) return x;
    const std::optional<Binding> result = lazy_result(x.builder(), x.node());
    return result ? x.builder().constant(result->load()) : Val();
  }

  int visits_ = 0;
};

/// An activation between a dequantize and a quantize has only 256 results.
Val activation_as_lookup(Val x) {
  if (!x.is(op::quantize) || x.dtype() != DType::u8) return {};
  Tabulation tabulation;
  const Val table = tabulation.of(x);
  if (!table || !tabulation.is_worth_it || !tabulation.source || tabulation.source.shape() != x.shape()) return {};
  return x.builder().emit(op::lookup, {tabulation.source, table});
}

}  // namespace

bool Quantized::varies_only_along(int64_t axis) const {
  return scale.count() == scale.dim(axis) && zero_point.count() == zero_point.dim(axis);
}

std::optional<Quantized> as_quantized(Val x) {
  Vals moves;
  for (; x.is(op::transpose) || x.is(op::reshape) || x.is(op::slice); x = x.operand(0)) moves.push_back(x);
  if (!x.is(op::dequantize)) return std::nullopt;
  std::optional<Quantized> parts = Quantized{x.operand(0), x.operand(1), x.operand(2)};
  for (auto move = moves.rbegin(); parts && move != moves.rend(); ++move) {
    if (move->is(op::reshape)) {
      parts = reshaped(*parts, move->shape());
      continue;
    }
    const auto moved = [&](Val part) {
      return move->is(op::slice) && part.dim(move->node().integer("axis")) == 1 ? part : with_operands(*move, {part});
    };
    parts = {with_operands(*move, {parts->stored}), moved(parts->scale), moved(parts->zero_point)};
  }
  return parts;
}

Rules quantized_storage_rules() {
  return {{"dequantize-vector", dequantize_vector},
          {"quantize-unsigned", quantize_unsigned},
          {"dequantize-unsigned", dequantize_unsigned}};
}

Rules integer_rules() {
  return {{"integer-product", integer_product},
          {"fold-output-scale", fold_output_scale},
          {"skip-round-trip", skip_round_trip},
          {"activation-as-lookup", activation_as_lookup}};
}

}  // namespace ingot
