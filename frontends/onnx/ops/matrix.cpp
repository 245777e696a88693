#include <algorithm>
#include <cctype>

#include "core/support/text.h"
#include "frontends/onnx/broadcasting.h"
#include "frontends/onnx/ops/helpers.h"
#include "frontends/onnx/scope.h"

namespace ingot::onnx_import {
namespace {

/// Empty unless `b` is a matrix that DequantizeLinear makes from blocks along its depth.
Val product_if_packed(Call& c, Val a, Val b) {
  int64_t depth_axis = 0;
  for (; b.is(op::transpose) && b.rank() == 2; b = b.operand(0)) depth_axis = b.node().ints("perm")[depth_axis];
  const auto found = c.state().blockwise.find(b.value());
  if (!c.state().packs_weights || found == c.state().blockwise.end() || found->second.second != depth_axis ||
      a.dtype() != b.dtype())
    return {};
  return packed_product(a, found->second.first, true);
}

Val gemm(Call& c) {
  const DType dtype = c[0].dtype();
  const auto operand = [&](size_t index, const char* flag) {
    return c.flag(flag) ? transpose(c.ranked(index, 2), {1, 0}) : c.ranked(index, 2);
  };
  const auto scaled = [&](Val x, double factor) {
    return factor == 1 ? x : cast(cast(x, is_float(dtype) ? dtype : DType::f64) * factor, dtype);
  };
  const Vals x{operand(0, "transA"), operand(1, "transB")};
  const Val packed = product_if_packed(c, x[0], x[1]);
  const Val product = scaled(packed ? packed : matmul(x[0], x[1]), c.real("alpha", 1));
  const double beta = c.real("beta", 1);
  const Val addend = c.optional(2);
  if (!addend || beta == 0) return product;
  return combined(op::add, broadcast_together(c, {product, scaled(addend, beta)}));
}

Val import_matmul(Call& c) {
  if (const Val packed = product_if_packed(c, c[0], c[1])) return packed;
  const Vals x = broadcast_together(c, {c[0], c[1]}, 2);
  return numpy_matmul(x[0], x[1]);
}

/// A tensor with a letter for each axis. The axes of an ellipsis get the codes 1, 2, … from the right.
struct Labelled {
  Val value;
  std::string labels;

  [[nodiscard]] bool has(char label) const { return labels.find(label) != std::string::npos; }
  [[nodiscard]] Dim size(char label) const { return value.dim(static_cast<int64_t>(labels.find(label))); }
  [[nodiscard]] Shape sizes(const std::string& some) const {
    Shape shape;
    for (const char label : some) shape.push_back(size(label));
    return shape;
  }
  [[nodiscard]] Val ordered(const std::string& order) const {
    Ints perm;
    for (const char label : order) perm.push_back(static_cast<int64_t>(labels.find(label)));
    return transpose(value, perm);
  }
};

std::string with_ellipsis(std::string term, int64_t axes) {
  std::string codes;
  for (; axes > 0; --axes) codes += static_cast<char>(axes);
  const size_t dots = term.find("...");
  return dots == std::string::npos ? term : term.replace(dots, 3, codes);
}

/// Takes the diagonal where a label repeats, and sums over the labels that are not `needed`.
Labelled simplified(Labelled x, const std::string& needed) {
  for (size_t i = x.labels.size(); i-- > 0;) {
    const char label = x.labels[i];
    const size_t first = x.labels.find(label);
    const auto axis = static_cast<int64_t>(i);
    if (first < i) {
      Builder& builder = x.value.builder();
      const Dim size = builder.require_equal(x.size(label), x.value.dim(axis), "the sizes of a repeated label");
      const int64_t rank = x.value.rank();
      x.value = select(
          equal(positions(builder, size, static_cast<int64_t>(first), rank), positions(builder, size, axis, rank)),
          x.value, 0);
    } else if (needed.find(label) != std::string::npos) {
      continue;
    }
    x.value = squeeze(reduce(op::reduce_sum, x.value, {axis}), axis);
    x.labels.erase(i, 1);
  }
  return x;
}

Labelled contract(Call& c, Labelled a, Labelled b, const std::string& needed) {
  std::string batch;
  std::string summed;
  std::string rows;
  std::string columns;
  for (const char label : a.labels)
    (!b.has(label) ? rows : needed.find(label) != std::string::npos ? batch : summed) += label;
  std::ranges::copy_if(b.labels, std::back_inserter(columns), [&](char label) { return !a.has(label); });
  for (auto [x, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    Shape shape = x->value.shape();
    for (const char label : batch + summed) {
      shape[x->labels.find(label)] = joint_size(c, x->size(label), other->size(label)).value_or(x->size(label));
    }
    x->value = broadcast(x->value, shape);
  }
  for (const char label : batch + summed)
    a.value.builder().require_equal(a.size(label), b.size(label), "the sizes of a label");
  const Val left = reshape(a.ordered(batch + rows + summed),
                           joined(a.sizes(batch), {product(a.sizes(rows)), product(a.sizes(summed))}));
  const Val right = reshape(b.ordered(batch + summed + columns),
                            joined(b.sizes(batch), {product(b.sizes(summed)), product(b.sizes(columns))}));
  return {reshape(matmul(left, right), joined(a.sizes(batch + rows), b.sizes(columns))), batch + rows + columns};
}

Val einsum(Call& c) {
  std::string equation = c.text("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::vector<Labelled> operands;
  std::string all;
  int64_t ellipsis = 0;
  for (size_t begin = 0, stop = std::min(arrow, equation.size()); begin <= stop;) {
    const size_t end = std::min(equation.find(',', begin), stop);
    const Val value = c[operands.size()];
    const std::string term = equation.substr(begin, end - begin);
    const int64_t spare = value.rank() - std::ssize(with_ellipsis(term, 0));
    operands.push_back({value, with_ellipsis(term, spare)});
    if (spare < 0 || std::ssize(operands.back().labels) != value.rank())
      invalid("{} does not fit {}", quote(term), value.type().text());
    ellipsis = std::max(ellipsis, spare);
    all += operands.back().labels;
    begin = end + 1;
  }
  std::string output = with_ellipsis(arrow == std::string::npos ? "..." : equation.substr(arrow + 2), ellipsis);
  for (char label = 'A'; arrow == std::string::npos && label <= 'z'; ++label) {
    if (std::ranges::count(all, label) == 1) output += label;
  }
  const auto is_sound = [&](char label) {
    return std::ranges::count(output, label) == 1 && std::ranges::count(all, label) > 0;
  };
  if (operands.size() != c.input_count() || !std::ranges::all_of(output, is_sound))
    invalid("the equation {} does not fit its inputs", quote(equation));

  Labelled result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    std::string needed = output;
    for (size_t later = i + 1; later < operands.size(); ++later) needed += operands[later].labels;
    result = contract(c, simplified(result, needed + operands[i].labels),
                      simplified(operands[i], needed + result.labels), needed);
  }
  return simplified(result, output).ordered(output);
}

/// Gaussian elimination with partial pivoting. Rows are marked as used, not swapped.
Val determinant(Call& c) {
  const Val x = widened(c[0]);
  const Dim size = c.builder.require_equal(x.dim(-1), x.dim(-2), "the sides of the matrix");
  const Shape batch = part_of(x.shape(), 0, x.rank() - 2);
  const Vals start{x, filled(c.builder, x.dtype(), joined(batch, {size}), 1),
                   filled(c.builder, x.dtype(), joined(batch, {1}), 1)};
  const Vals end = repeat(c.builder, size, start, [&](Val k, const Vals& state) {
    const Val unused = state[1];
    const Val column = gather(state[0], k, -1);
    const Val chosen = top_k(select(less(0, unused), abs(column), -1), 1, true);
    const Val row_numbers = iota(c.builder, size);
    const Val is_pivot = equal(row_numbers, chosen);
    const Val pivot = reduce(op::reduce_sum, select(is_pivot, column, 0), {-1});
    const Val pivot_row = reduce(op::reduce_sum, select(unsqueeze(is_pivot, -1), state[0], 0), {-2});
    const Val rows_passed = reduce(op::reduce_sum, select(less(row_numbers, chosen), unused, 0), {-1});
    return Vals{state[0] - unsqueeze(column * unused / select(equal(pivot, 0), 1, pivot), -1) * pivot_row,
                select(is_pivot, 0, unused), state[2] * pivot * (1 - apply(op::rem, rows_passed, 2) * 2)};
  });
  return cast(reshape(end[2], batch), c[0].dtype());
}

}  // namespace

Operators matrix_operators() {
  return {
      {"MatMul", import_matmul},
      {"Gemm", gemm},
      {"Einsum", einsum},
      {"Det", determinant},
  };
}

}  // namespace ingot::onnx_import
