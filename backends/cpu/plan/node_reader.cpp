#include "backends/cpu/plan/node_reader.h"

#include <algorithm>
#include <cmath>

namespace ingot::cpu {

bool NodeReader::is_next(const OpDef& op) const {
  return !left_.empty() && left_[0]->is(op) && left_[0]->inputs[0] == value_ && value_->uses == 1;
}

bool NodeReader::take(const OpDef& op, DType result) {
  if (!is_next(op) || left_[0]->type().dtype != result) return false;
  value_ = left_[0]->output();
  left_ = left_.subspan(1);
  return true;
}

std::optional<double> NodeReader::take_with_scalar(const OpDef& op) {
  const std::optional<double> scalar = is_next(op) ? planner_.scalar(left_[0]->inputs[1]) : std::nullopt;
  return scalar && !std::isnan(*scalar) && take(op, DType::f32) ? scalar : std::nullopt;
}

BindingPtr NodeReader::take_with_row(const OpDef& op) {
  BindingPtr row = is_next(op) ? planner_.binding(left_[0]->inputs[1]) : nullptr;
  if (!row || !value_->type.shape.back().is_static()) return nullptr;
  const Shape& shape = left_[0]->input_type(1).shape;
  const bool fits = product(shape, 0, shape.size() - 1) == 1 &&
                    std::ranges::all_of(row->load().reals(), [](double each) { return std::isfinite(each); });
  return fits && take(op, DType::f32) ? row : nullptr;
}

std::optional<double> NodeReader::take_rounding_to_u8() {
  if (!take(op::round, DType::f32)) return std::nullopt;
  const double zero_point = take_with_scalar(op::add).value_or(0);
  const bool fits = take_with_scalar(op::max) == 0 && take_with_scalar(op::min) == 255 && take(op::cast, DType::u8) &&
                    zero_point == std::clamp(std::round(zero_point), 0.0, 255.0);
  return fits ? std::optional(zero_point) : std::nullopt;
}

}  // namespace ingot::cpu
