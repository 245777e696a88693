// Each kernel against the reference evaluator, at random sizes around its vectors, tiles and blocks.
#include <set>

#include "backends/cpu/compile.h"
#include "backends/cpu/interpreter/interpreter.h"
#include "backends/cpu/runtime/session.h"
#include "backends/tape/tape.h"
#include "core/base/dimensions.h"
#include "core/eval/evaluator.h"
#include "core/ir/printer.h"
#include "core/ops/forest.h"
#include "core/ops/language.h"
#include "tests/helpers.h"

namespace ingot::test {
namespace {

class Trial : public Dice {
 public:
  using Dice::Dice;

  int64_t few() { return among({1, 1, 2, 3}); }

  /// A third of these are set only when the program runs.
  Dim dynamic(int64_t size) {
    if (below(3) > 0) return size;
    const std::string name = "n" + std::to_string(sizes_.size());
    sizes_[name] = size;
    return Dim::symbol(name,
                       {below(2) == 0 ? size : std::min<int64_t>(size, 1), among({size + 1, size + 50, kNoBound})});
  }

  /// Integers are from `low` to `high`. Some inputs are stored backwards, or with their last axes swapped.
  Val input(DType dtype, Shape shape, int64_t low = -128, int64_t high = 127) {
    const bool is_swapped = shape.size() > 1 && below(5) == 0;
    if (is_swapped) std::swap(shape.back(), shape.end()[-2]);
    inputs_.push_back(random_tensor(dtype, shape, low, high));
    const Val x = builder.input("x" + std::to_string(inputs_.size()), {dtype, shape});
    if (is_swapped) return move_axis(x, -1, -2);
    return !shape.empty() && below(8) == 0 ? reverse(x, below(x.rank())) : x;
  }

  Val constant(DType dtype, const Shape& shape, int64_t low = -128, int64_t high = 127) {
    return builder.constant(random_tensor(dtype, shape, low, high));
  }

  Val weights(DType dtype, const Shape& shape) {
    return is_static(shape) && below(4) > 0 ? constant(dtype, shape) : input(dtype, shape);
  }

  /// What kernels do in registers, or as a program.
  Val finished(Val product) {
    const Shape& of = product.node().inputs[1]->type.shape;
    terms_ = std::max<int64_t>(1, size_of_dim(product.is(op::conv) ? of[1] * of[2] * of[3] : of.end()[-2]));
    const Val x = cast(product, below(2) == 0 ? product.dtype() : DType::f32);
    switch (below(5)) {
      case 0: return maximum(x, 0);
      case 1:
        return clamp(x + (product.is(op::conv) && !is_static(x.shape()) ? x : input(x.dtype(), x.shape())), -2, 6);
      case 2: return x * weights(x.dtype(), {x.dim(-1)});
      case 3: return abs(x) + x;
      default: return product;
    }
  }

  Window window(const Ints& kernel, const Shape& sides) {
    Window chosen{{among({1, 1, 2, 3}), among({1, 1, 2})}, {among({1, 1, 1, 2}), among({1, 1, 1, 3})}};
    for (size_t axis = 0; axis < 2; ++axis) {
      const int64_t reach = (kernel[axis] - 1) * chosen.dilations[axis] + 1;
      const int64_t before = below(reach);
      chosen.pads[2 * axis] = before;
      chosen.pads[2 * axis + 1] = std::max(below(reach), reach - before - size_of_dim(sides[axis]));
    }
    return chosen;
  }

  void check(Val result) {
    const Module module = builder.finish({result}, {"y"});
    INFO(print(module), to_text(to_shape(values_of_sizes())));
    const Tensor expected = evaluate(module, inputs_)[0];
    // Errors are relative to what was rounded: a smaller result is what cancelling or clamping left.
    double largest = std::sqrt(static_cast<double>(terms_));
    for (const double value : expected.reals()) largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
    PassManager passes;
    cpu::Compiled compiled = cpu::compile(module, passes);
    // The plan runs as a tape gives it back. Loading must find the scratch size that native code is built with.
    const int64_t planned_scratch = compiled.plan.scratch_bytes;
    compiled.plan = tape::parse_plan(tape::plan_bytes(compiled.plan));
    REQUIRE(compiled.plan.scratch_bytes == planned_scratch);
    for (const cpu::Isa isa : host_isas()) {
      const auto interpreter = cpu::Interpreter::in_memory(compiled, isa);
      cpu::Session session(*interpreter, static_cast<int>(among({1, 1, 3})));
      session.run(inputs_);
      REQUIRE(largest_difference(session.outputs()[0], expected) <= (is_float(expected.dtype()) ? 2e-5 * largest : 0));
    }
  }

  Builder builder;

 private:
  [[nodiscard]] int64_t size_of_dim(const Dim& dim) const {
    return dim.evaluate([&](const std::string& name) { return sizes_.at(name); });
  }

  [[nodiscard]] Ints values_of_sizes() const {
    Ints values;
    for (const auto& [name, value] : sizes_) values.push_back(value);
    return values;
  }

  Tensor random_tensor(DType dtype, const Shape& shape, int64_t low, int64_t high) {
    Ints sizes;
    for (const Dim& dim : shape) sizes.push_back(size_of_dim(dim));
    Tensor tensor(dtype, sizes);
    for (int64_t i = 0; i < tensor.count(); ++i)
      is_float(dtype) ? tensor.set_real(i, static_cast<double>(below(2001) - 1000) / 1000)
                      : tensor.set_integer(i, low + below(high - low + 1));
    return tensor;
  }

  std::map<std::string, int64_t> sizes_;
  Tensors inputs_;
  int64_t terms_ = 1;  // of size 1, in each sum
};

Val any_product(Trial& t, const Shape& x, const Shape& weights, const Dim& columns,
                const std::function<Val(Val, Val, Val)>& multiply) {
  const bool is_integer = t.below(3) == 0;
  const Val a = t.input(is_integer ? DType::u8 : DType::f32, x);
  const Val b = t.weights(is_integer ? DType::i8 : DType::f32, weights);
  return t.finished(
      multiply(a, b, t.below(2) == 0 ? t.weights(is_integer ? DType::i32 : DType::f32, {columns}) : Val()));
}

DType any_number_type(Trial& t) {
  const std::array types{DType::f32, DType::f32, DType::f64, DType::i32, DType::i64, DType::u8, DType::i16};
  return types[t.below(types.size())];
}

/// One long axis, among short ones.
Shape any_shape(Trial& t) {
  Shape shape(1 + t.below(4));
  for (Dim& size : shape) size = t.among({1, 2, 3, 9});
  shape[t.below(std::ssize(shape))] = t.dynamic(t.below(10) == 0 ? t.among({0, 257, 2049}) : t.edge());
  return shape;
}

Val any_matmul(Trial& t) {
  const Shape x{t.few(), t.dynamic(t.edge()), t.below(6) == 0 ? t.among({0, 513, 2051}) : t.dynamic(t.edge())};
  const Dim columns = t.edge();
  return any_product(t, x, t.below(2) == 0 ? Shape{x[2], columns} : Shape{t.below(2) == 0 ? 1 : x[0], x[2], columns},
                     columns, matmul);
}

Val any_conv(Trial& t) {
  const bool is_depthwise = t.below(3) == 0;
  const int64_t groups = is_depthwise ? t.edge() : t.few();
  const Shape weights{is_depthwise ? groups : groups * t.edge(), t.few(), t.among({1, 2, 3, 3, 5}),
                      is_depthwise ? 1 : t.among({1, 3, 15, 16, 17})};
  const Shape x{t.dynamic(t.few()), t.among({1, 2, 5}), t.dynamic(t.among({1, 6, 7, 8, 15})), weights[3] * groups};
  const Window window = t.window({weights[1].value(), weights[2].value()}, {x[1], x[2]});
  return any_product(t, x, weights, weights[0], [&](Val a, Val b, Val bias) {
    return conv(a, b, bias, window, groups, a.dtype() == DType::u8 ? t.below(256) : 0);
  });
}

Val any_conv_of_narrow_groups(Trial& t) {
  const int64_t groups = t.among({2, 3, 8, 9});
  const int64_t depth = t.among({2, 4, 8});
  const Shape weights{groups * depth, t.few(), t.few(), depth};
  const Shape x{t.dynamic(t.few()), t.among({1, 5}), t.dynamic(t.among({1, 7, 8, 40})), groups * depth};
  const Window window = t.window({weights[1].value(), weights[2].value()}, {x[1], x[2]});
  return any_product(t, x, weights, weights[0],
                     [&](Val a, Val b, Val bias) { return conv(a, b, bias, window, groups); });
}

Val any_wide_depthwise_conv(Trial& t) {
  const int64_t groups = t.edge();
  const Shape weights{groups * t.among({1, 2, 3, 4, 5}), t.few(), t.among({3, 5, 7}), 1};
  const Shape x{t.dynamic(t.few()), t.among({1, 2, 5}), t.dynamic(t.among({1, 6, 7, 8, 15, 29})), groups};
  const Window window = t.window({weights[1].value(), weights[2].value()}, {x[1], x[2]});
  return any_product(t, x, weights, weights[0], [&](Val a, Val b, Val bias) {
    return conv(a, b, bias, window, groups, a.dtype() == DType::u8 ? t.below(256) : 0);
  });
}

Val any_winograd_conv(Trial& t) {
  const Shape weights{t.among({32, 47, 65}), 3, 3, t.among({31, 32, 49})};
  const Shape x{t.few(), t.among({5, 8, 9}), t.dynamic(t.among({6, 7, 16})), weights[3]};
  const Window window{.pads = {t.below(3), t.below(3), t.below(3), t.below(3)}};
  return any_product(t, x, weights, weights[0], [&](Val a, Val b, Val bias) { return conv(a, b, bias, window, 1); });
}

Val any_pool(Trial& t) {
  const DType dtype = any_number_type(t);
  const Ints kernel{t.few(), t.among({1, 2, 3, 7})};
  const Val x = t.input(dtype, {t.few(), t.among({3, 4, 9}), t.dynamic(t.among({3, 8, 17})), t.edge()});
  return pool(is_float(dtype) && t.below(2) == 0 ? op::avg_pool : op::max_pool, x, kernel,
              t.window(kernel, {x.dim(1), x.dim(2)}));
}

Val any_reduction(Trial& t) {
  const DType dtype = any_number_type(t);
  const Val x = t.input(dtype, any_shape(t));
  const Ints axes{t.below(x.rank()), t.below(x.rank())};
  if (t.below(4) == 0) return t.builder.emit(t.below(2) == 0 ? op::cumsum : op::cumprod, {x}, {{"axis", axes[0]}});
  const std::array ops{&op::reduce_sum, &op::reduce_prod, &op::reduce_min, &op::reduce_max, &op::reduce_mean};
  return reduce(*ops[t.below(is_float(dtype) ? 5 : 4)], x, axes);
}

Val any_long_reduction(Trial& t) {
  const Shape shape{t.few(), t.dynamic(t.among({1, 300, 1100, 4100})), t.among({1, 5, 16, 70})};
  const Val x = t.input(DType::f32, shape);
  if (t.below(2) == 0) return reduce(t.below(2) == 0 ? op::reduce_mean : op::reduce_max, x, {1});
  return t.builder.emit(op::variance, {x, t.input(DType::f32, {shape[0], 1, shape[2]})}, {{"axis", int64_t{1}}});
}

Val any_blend(Trial& t) {
  const Shape taps{t.among({1, 2, 3, 4, 5}), t.dynamic(t.edge())};
  const int64_t extent = t.edge();
  const Vals in{t.input(DType::f32, {t.few(), extent, t.among({1, t.edge()})}),
                t.input(DType::i64, taps, -extent, extent - 1), t.weights(DType::f32, taps)};
  return t.builder.emit(op::blend, in, {{"axis", int64_t{1}}});
}

Val any_softmax_or_norm(Trial& t) {
  const Val x = t.input(DType::f32, any_shape(t));
  if (t.below(3) == 0) return softmax(x * static_cast<double>(t.among({1, 50})));
  const Val scale = t.weights(DType::f32, {x.dim(-1)});
  return t.below(2) == 0 ? rms_norm(x, 0.01, scale) : layer_norm(x, 0.01, scale, t.weights(DType::f32, {x.dim(-1)}));
}

Val any_attention(Trial& t) {
  const Shape k{t.few(), t.few(), t.dynamic(t.edge()), t.among({0, 1, 15, 16, 33})};
  const Shape q{k[0], k[1] * t.few(), t.dynamic(t.among({1, 6, 23, 24, 25})), k[3]};
  const Vals in{t.input(DType::f32, q), t.input(DType::f32, k), t.input(DType::f32, {k[0], k[1], k[2], t.edge()})};
  Shape scores{q[0], q[1], q[2], k[2]};
  for (Dim& size : scores) size = t.below(2) == 0 ? size : 1;
  const Val noise = t.input(DType::f32, scores);
  const Val mask = t.below(3) > 0 ? select(less(noise, -0.5), -INFINITY, noise) : Val();
  return attention(in[0], in[1], in[2], mask, t.below(2) == 0 ? 0.5 : -0.3, static_cast<ZeroRows>(t.below(3)));
}

Val any_cached_attention(Trial& t) {
  const Shape k{t.edge(), t.few(), t.among({2, 16, 34, 65})};
  const Shape angles{k[0], 1 + t.below(k[2].value() / 2)};
  const Vals in{t.input(DType::f32, {k[0], k[1] * t.few(), k[2]}), t.input(DType::f32, k),
                t.input(DType::f32, {k[0], k[1], t.edge()}), t.input(DType::f32, angles), t.input(DType::f32, angles)};
  const int64_t context = k[0].value() + t.below(3);
  return cached_attention(rope(in[0], in[3], in[4]), in[1], in[2], 0.5, 0, context, t.edge());
}

Val any_selection(Trial& t) {
  const DType dtype = any_number_type(t);
  const Shape shape{t.edge(), t.edge()};
  const Val x = t.input(dtype, shape, -3, 3);
  if (t.below(3) == 0) return top_k(x, t.below(shape[1].value() + 1), t.below(2) == 0);
  const int64_t axis = t.below(2);
  const Val indices = t.input(DType::i64, {t.dynamic(t.edge())}, -shape[axis].value(), shape[axis].value() - 1);
  if (axis == 1 || t.below(3) == 0) return gather(x, indices, axis);
  return scatter(x, indices, t.input(dtype, {indices.dim(0), shape[1]}), static_cast<Combine>(t.below(5)));
}

Val any_elementwise(Trial& t) {
  const DType dtype = any_number_type(t);
  Val x = t.input(dtype, any_shape(t));
  Shape other = x.shape();
  for (Dim& size : other) size = t.below(2) == 0 ? size : 1;
  x = x * t.input(dtype, other) - x;
  for (int step = 0; step < 3; ++step) {
    const int64_t axis = t.below(x.rank());
    const int64_t stride = t.few();
    switch (t.below(5)) {
      case 0: x = move_axis(x, axis, -1); break;
      case 1: x = slice(x, axis, 0, ceil_div(x.dim(axis), stride), stride); break;
      case 2: x = pad_axis(x, axis, stride - 1, 1, 7); break;
      case 3: x = concat({x, -x}, axis); break;
      default: x = maximum(flatten(x), 1);
    }
  }
  return x;
}

/// Bytes below 0x3C, so that every f16 or bf16 among them is finite and below 1.
Val any_blocks(Trial& t, BlockFormat format, int64_t columns, int64_t depth) {
  return t.constant(DType::u8, {columns, depth / info(format).length * info(format).bytes}, 0x10, 0x3B);
}

Val any_block_op(Trial& t) {
  const auto format = static_cast<BlockFormat>(t.below(kBlockFormatCount));
  const int64_t depth = round_up(Dim(t.among({32, 96, 256, 288, 512})), info(format).length).value();
  const int64_t columns = t.edge();
  const Val blocks = any_blocks(t, format, columns, depth);
  const Dim rows = t.dynamic(t.edge());
  if (t.below(3) == 0) return block_gather(blocks, t.input(DType::i64, {rows}, -columns, columns - 1), format);
  // Each is -127, 0 or 127, which rounding to 8 bits leaves as it is.
  return block_matmul(cast(t.input(DType::i32, {rows, depth}, -1, 1), DType::f32) * 127.0, blocks, format);
}

Val any_suppression(Trial& t) {
  const Shape shape{t.few(), t.dynamic(t.edge())};
  const Val corners = cast(t.input(DType::i32, {shape[0], shape[1], 2}, 0, 8), DType::f32);
  const Val boxes = concat({corners, corners + 4.0}, 2);
  const Val candidates = less(t.input(DType::f32, shape), 0.5);
  return t.builder.emit(op::suppress, {boxes, candidates, abs(t.input(DType::f32, {})), t.input(DType::i64, {}, 0, 9)});
}

Val any_count(Trial& t) {
  const Val x = t.input(DType::i64, {t.dynamic(t.edge())});
  return x + iota(t.builder, x.dim(0));
}

/// Of trees that are deep or shallow, and whose nodes may have several parents. Inputs often equal a threshold.
Val any_forest(Trial& t) {
  const DType dtype = t.below(3) == 0 ? DType::f64 : DType::f32;
  const int64_t features = t.edge();
  const int64_t width = t.among({1, 1, 2, 5});
  const int64_t columns = width + t.below(3);
  const int64_t count = t.among({1, 30, 300});
  const int64_t leaf_rows = t.edge();
  const int64_t reach = t.among({2, 10, count});
  Ints nodes;
  std::vector<double> thresholds;
  for (int64_t index = 0; index < count; ++index) {
    const auto child = [&] { return index + 1 + t.below(std::min(reach, count - index - 1)); };
    const bool is_leaf = index + 1 == count || t.below(10) == 0;
    const Ints node = is_leaf ? Ints{TreeNode::kLeaf, t.below(leaf_rows), 0, 0}
                              : Ints{t.below(features), child(), child(), t.below(2)};
    nodes.insert(nodes.end(), node.begin(), node.end());
    thresholds.push_back(std::array<double, 8>{-1, -0.0, 0, 0.5, 1, INFINITY, -INFINITY, NAN}[t.below(8)]);
  }
  Ints trees;
  for (int64_t left = t.edge(); left > 0; --left)
    trees.insert(trees.end(), {t.below(count), t.below(columns - width + 1)});
  const Shape shape{t.dynamic(t.among({1, 7, 8, 9, 300})), features};
  const Val numerators = cast(t.input(DType::i32, shape, -2, 2), dtype);
  const Val x = numerators / cast(t.input(DType::i32, shape, -2, 2), dtype);
  return forest(x, {Tensor::of_reals(dtype, {count}, thresholds), Tensor::of_integers(DType::i32, {count, 4}, nodes),
                    Tensor::of_integers(DType::i32, {std::ssize(trees) / 2, 2}, trees),
                    t.constant(dtype, {leaf_rows, width}).binding()->load(), columns});
}

/// A maker of random models. Between them, these must call every kernel.
struct Family {
  const char* name;
  Val (*build)(Trial&);
  unsigned trials = 150;
};

constexpr Family kFamilies[] = {
    {"matmul", any_matmul},
    {"conv: plain, grouped and depthwise", any_conv},
    {"depthwise conv with wide kernels, and with several filters for a channel", any_wide_depthwise_conv},
    {"Winograd's convolution", any_winograd_conv, 25},
    {"pools", any_pool},
    {"reductions and running totals", any_reduction},
    {"softmax and the norms", any_softmax_or_norm},
    {"attention", any_attention},
    {"RoPE and cached attention", any_cached_attention},
    {"top-k, gather and scatter", any_selection},
    {"elementwise programs and copies", any_elementwise},
    {"GGUF blocks", any_block_op},
    {"non-maximum suppression", any_suppression, 50},
    {"decision trees", any_forest, 60},
    {"long reductions and variances", any_long_reduction, 60},
    {"conv of narrow groups", any_conv_of_narrow_groups, 60},
    {"blends", any_blend, 60},
    {"counting", any_count, 25},
};

}  // namespace

TEST_CASE("edges of each family of kernels") {
  for (const Family& family : kFamilies) {
    SUBCASE(family.name) {
      for (unsigned seed = 0; seed < family.trials; ++seed) {
        Trial trial(seed);
        trial.check(family.build(trial));
      }
    }
  }
}

TEST_CASE("edges are tried for every kernel in the list") {
  constexpr unsigned kFirstTrials = 25;
  std::set<std::string> called;
  for (const Family& family : kFamilies) {
    for (unsigned seed = 0; seed < std::min(family.trials, kFirstTrials); ++seed) {
      Trial trial(seed);
      PassManager passes;
      const cpu::Compiled compiled = cpu::compile(trial.builder.finish({family.build(trial)}, {"y"}), passes);
      for (const cpu::Instruction& each : compiled.plan.instructions) called.insert(name_of(each));
    }
  }
  for (const std::string kernel : cpu::kKernelNames) CHECK_MESSAGE(called.contains(kernel), "no family calls ", kernel);
}

TEST_CASE("edges of rows that are summed in several runs") {
  for (const int64_t length : {2048, 2049, 4096, 5001}) {
    for (unsigned kind = 0; kind < 4; ++kind) {
      Trial t(kind);
      const Val x = t.input(DType::f32, {2, length});
      const Val scale = t.weights(DType::f32, {length});
      t.check(kind == 0   ? rms_norm(x, 0.01, scale)
              : kind == 1 ? layer_norm(x, 0.01, scale, scale)
              : kind == 2 ? softmax(x) * static_cast<double>(length)
                          : reduce(op::reduce_mean, x, {1}));
    }
  }
}

}  // namespace ingot::test
