// The shape of each operator's result, and the rules for the attributes that it follows from.
#include <algorithm>

#include "core/ops/ops.h"
#include "core/tosa/rules.h"

namespace ingot::tosa {
namespace {

using enum RuleClass;

void require_list(const Ints& list, size_t size, int64_t least, std::string_view name) {
  const bool holds = list.size() == size && std::ranges::all_of(list, [&](int64_t value) {
                       return value >= least && value <= kMaxTensorElements;
                     });
  require(holds, attribute, "{} must be {} numbers of at least {}, and is {}", name, size, least, to_text(list));
}

void require_same(int64_t a, int64_t b, std::string_view what) {
  require(a == b, shape, "{} differ: {} and {}", what, a, b);
}

size_t checked_axis(const Site& site) {
  const int64_t axis = site.node.fields.axis;
  require(axis >= 0 && axis < std::ssize(site.in(0).shape), attribute, "{} has no axis {}", site.in(0).type_text(),
          axis);
  return axis;
}

Ints broadcast(const Site& site, size_t operands) {
  Ints result = site.in(0).shape;
  for (size_t i = 1; i < operands; ++i) {
    const Ints& other = site.in(i).shape;
    require(other.size() == result.size(), rank, "the ranks of {} and {} differ", to_text(result), to_text(other));
    for (size_t axis = 0; axis < other.size(); ++axis) {
      if (result[axis] == 1) result[axis] = other[axis];
      if (other[axis] != 1) require_same(result[axis], other[axis], "sizes that are not 1");
    }
  }
  return result;
}

Ints windowed(const Site& site, const Ints& kernel, const Ints& dilation) {
  const Fields& fields = site.node.fields;
  require_list(fields.pad, 2 * kernel.size(), 0, "the padding");
  require_list(fields.stride, kernel.size(), 1, "the stride");
  require_list(dilation, kernel.size(), 1, "the dilation");
  Ints result = site.in(0).shape;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t travel =
        result[axis + 1] - 1 + fields.pad[2 * axis] + fields.pad[2 * axis + 1] - (kernel[axis] - 1) * dilation[axis];
    require(travel >= 0 && travel % fields.stride[axis] == 0, attribute,
            "the window travels {}, which is no multiple of the stride {}", travel, fields.stride[axis]);
    result[axis + 1] = travel / fields.stride[axis] + 1;
  }
  return result;
}

Ints pooled(const Site& site) {
  const Fields& fields = site.node.fields;
  require_list(fields.kernel, 2, 1, "the kernel");
  Ints result = windowed(site, fields.kernel, {1, 1});
  for (size_t side = 0; side < 4; ++side) {
    require(fields.pad[side] < fields.kernel[side / 2], attribute, "the padding must be smaller than the kernel");
  }
  return result;
}

Ints spread(const Site& site) {
  const Fields& fields = site.node.fields;
  require_list(fields.stride, 2, 1, "the stride");
  require_list(fields.pad, 4, INT32_MIN, "the padding");
  Ints result = site.in(0).shape;
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t kernel = site.in(1).shape[axis + 1];
    const int64_t before = fields.pad[2 * axis];
    const int64_t after = fields.pad[2 * axis + 1];
    require(std::min(before, after) > -kernel, attribute, "the padding crops a whole kernel");
    result[axis + 1] = (result[axis + 1] - 1) * fields.stride[axis] + before + after + kernel;
  }
  return result;
}

Ints convolved(const Site& site) {
  const Ints& weights = site.in(1).shape;
  const bool depthwise = site.node.op == Op::depthwise_conv2d;
  const Ints kernel = depthwise ? Ints{weights[0], weights[1]} : Ints(weights.begin() + 1, weights.end() - 1);
  Ints result = site.node.op == Op::transpose_conv2d ? spread(site) : windowed(site, kernel, site.node.fields.dilation);
  require_same(result.back(), depthwise ? weights[2] : weights.back(), "the channels of the input and the weights");
  result.back() = depthwise ? weights[2] * weights[3] : weights[0];
  if (const int64_t biases = site.in(2).shape[0]; biases != 1) {
    require_same(biases, result.back(), "the sizes of the bias and the output channels");
  }
  return result;
}

Ints joined(const Site& site) {
  const size_t axis = checked_axis(site);
  Ints result = site.in(0).shape;
  for (size_t i = 1; i < site.node.inputs.size(); ++i) {
    const Ints& part = site.in(i).shape;
    require(part.size() == result.size(), rank, "the ranks of {} and {} differ", to_text(result), to_text(part));
    for (size_t k = 0; k < part.size(); ++k) {
      if (k != axis) require_same(result[k], part[k], "the sizes beside the joined axis");
    }
    result[axis] += part[axis];
  }
  return result;
}

Ints resized(const Site& site) {
  const Ints scale = site.known(1);
  const Ints offset = site.known(2);
  const Ints border = site.known(3);
  require_list(scale, 4, 1, "the scale");
  require_list(offset, 2, INT16_MIN, "the offset");
  require_list(border, 2, INT16_MIN, "the border");
  Ints result = site.in(0).shape;
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t up = scale[2 * axis];
    const int64_t down = scale[2 * axis + 1];
    require(up <= 2048 && down < 16 * up && offset[axis] >= -up && offset[axis] < 16 * up && border[axis] >= -16 * up &&
                border[axis] < up,
            attribute, "the scale, offset or border is out of range");
    const int64_t travel = (result[axis + 1] - 1) * up - offset[axis] + border[axis];
    require(travel % down == 0, attribute, "the scale does not divide the output's size");
    require(std::max(result[axis + 1], travel / down + 1) < 16384, shape, "the image must be smaller than 16384");
    result[axis + 1] = travel / down + 1;
  }
  return result;
}

/// PAD, SLICE and TILE, whose parameters have an entry or two for each axis.
Ints reframed(const Site& site) {
  Ints result = site.in(0).shape;
  const Ints first = site.known(1);
  const Op op = site.node.op;
  require_list(first, result.size() * (op == Op::pad ? 2 : 1), op == Op::tile ? 1 : 0, "operand 1");
  if (op == Op::slice) require_list(site.known(2), result.size(), 1, "the size");
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if (op == Op::pad) {
      result[axis] += first[2 * axis] + first[2 * axis + 1];
    } else if (op == Op::tile) {
      result[axis] = element_count(Ints{result[axis], first[axis]});
    } else {
      const int64_t size = site.known(2)[axis];
      require(first[axis] + size <= result[axis], attribute, "the slice passes the end of axis {}", axis);
      result[axis] = size;
    }
  }
  return result;
}

}  // namespace

Ints result_shape(const Site& site) {
  const Op op = site.node.op;
  if (site.node.inputs.empty()) return site.out().shape;
  if (is_convolution(op)) return convolved(site);
  Ints x = site.in(0).shape;
  if (is_reduction(op)) {
    x[checked_axis(site)] = 1;
    return x;
  }
  if ((op >= Op::add && op <= Op::sub) || (op >= Op::equal && op <= Op::greater_equal)) return broadcast(site, 2);
  switch (op) {
    case Op::select: return broadcast(site, 3);
    case Op::avg_pool2d:
    case Op::max_pool2d: return pooled(site);
    case Op::concat: return joined(site);
    case Op::resize: return resized(site);
    case Op::pad:
    case Op::slice:
    case Op::tile: return reframed(site);
    case Op::argmax: x.erase(x.begin() + static_cast<int64_t>(checked_axis(site))); return x;
    case Op::reverse: checked_axis(site); return x;
    case Op::fft2d: require(x == site.in(1).shape, shape, "the real and imaginary parts differ in shape"); return x;
    case Op::rfft2d: return {x[0], x[1], x[2] / 2 + 1};
    case Op::matmul:
      require_same(x[0], site.in(1).shape[0], "the batch sizes");
      require_same(x[2], site.in(1).shape[1], "the inner sizes");
      return {x[0], x[1], site.in(1).shape[2]};
    case Op::reshape:
      require_list(site.known(1), site.known(1).size(), 1, "the shape");
      require_same(element_count(x), element_count(site.known(1)), "the element counts");
      return site.known(1);
    case Op::transpose:
      require(std::ranges::is_permutation(site.node.fields.perm, axis_range(0, std::ssize(x))), attribute,
              "{} is not an order of the axes", to_text(site.node.fields.perm));
      return permuted(x, site.node.fields.perm);
    case Op::gather:
      require_same(x[0], site.in(1).shape[0], "the batch sizes");
      return {x[0], site.in(1).shape[1], x[2]};
    case Op::scatter: {
      require_same(x[0], site.in(1).shape[0], "the batch sizes");
      const Ints places{x[0], site.in(1).shape[1], x[2]};
      require(site.in(2).shape == places, shape, "the updates do not fit their places");
      return x;
    }
    default: return x;
  }
}

}  // namespace ingot::tosa
