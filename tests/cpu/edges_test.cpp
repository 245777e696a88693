// Each kernel against the reference evaluator, at random sizes around its vectors, tiles and blocks.
#include <set>

#include "core/ops/forest.h"
#include "core/ops/language.h"
#include "core/ops/state.h"
#include "tests/cpu/trial.h"

namespace ingot::test {
namespace {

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
  const DType stored = t.below(2) == 0 ? DType::f16 : DType::f32;
  const bool is_cached = t.below(2) == 0;
  const auto kept = [&](Val x) { return is_cached ? history(cast(x, stored), 0, context, context) : cast(x, stored); };
  const int64_t queries = 1 + t.below(k[0].value());
  const Causal style{0.5, t.edge(), t.below(2) * 1.5, t.below(2) == 0 ? t.weights(DType::f32, {in[0].dim(1)}) : Val()};
  const Val keys = kept(in[1]);
  return causal_attention(slice(rope(in[0], in[3], in[4]), 0, 0, queries), keys, kept(in[2]), style);
}

Val any_delta_rule(Trial& t) {
  const Shape q{t.dynamic(t.edge()), t.few(), t.among({1, 5, 16})};
  const Shape v{q[0], q[1] * t.few(), t.among({1, 17, 64, 70})};
  const Vals in{t.input(DType::f32, q),
                t.input(DType::f32, q),
                t.input(DType::f32, v),
                t.input(DType::f32, {q[0], v[1]}),
                t.input(DType::f32, {q[0], v[1]}),
                t.input(DType::f32, {v[1], q[2], v[2]})};
  return delta_rule(in[0], in[1] * 0.2, in[2], sigmoid(in[3]), sigmoid(in[4]), in[5])[t.below(2)];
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
  const Val x = cast(t.input(DType::i32, {rows, depth}, -1, 1), DType::f32) * 127.0;
  if (info(format).can_be_exact() && t.below(2) == 0)
    return block_matmul(t.input(DType::f32, x.shape()), blocks, format, true);
  if (t.below(2) == 0) return block_matmul(x, blocks, format);
  const Val experts = t.constant(DType::u8, {3, columns, blocks.dim(1)}, 0x10, 0x3B);
  return expert_matmul(x, experts, t.input(DType::i64, {rows}, t.below(3), 2), format);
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

Val any_deep_matmul(Trial& t) {
  const Shape weights{t.among({390, 395, 777}), t.among({257, 288, 300})};
  const Val x = t.input(DType::f32, {t.dynamic(t.among({20, 21, 26, 43})), weights[0]});
  const Val bias = t.below(2) == 0 ? t.constant(DType::f32, {weights[1]}) : Val();
  return t.finished(matmul(x, t.constant(DType::f32, weights), bias));
}

Val any_deep_conv(Trial& t) {
  const Shape x{1, 9, t.dynamic(t.among({9, 12})), t.among({45, 50})};
  const Window window{.strides = {2, 2}, .pads = {1, 1, 1, 1}};
  return t.finished(conv(t.input(DType::f32, x), t.constant(DType::f32, {272, 3, 3, x[3]}), {}, window, 1));
}

/// What a quantize of a product's scaled sums becomes.
Val any_requantized_conv(Trial& t) {
  const int64_t columns = t.edge();
  const int64_t groups = t.below(2) == 0 ? columns : 1;
  const Shape weights{columns, t.few(), t.few(), groups == 1 ? t.edge() : 1};
  const Shape x{1, t.among({1, 5}), t.dynamic(t.among({1, 7, 15})), weights[3] * groups};
  const Window window = t.window({weights[1].value(), weights[2].value()}, {x[1], x[2]});
  const Val sums = conv(t.input(DType::u8, x), t.constant(DType::i8, weights), {}, window, groups);
  // These factors are exact, so ties round the same way as in the evaluator.
  const Val scales = cast(t.constant(DType::i32, {t.below(2) == 0 ? columns : 1}, 1, 3), DType::f32) / 512.0;
  Val real = cast(sums, DType::f32) * scales;
  if (t.below(2) == 0) real = real + cast(t.constant(DType::i32, {columns}), DType::f32) / 4.0;
  if (t.below(2) == 0) real = clamp(real, -2.5, 99.5);
  return quantize(real, t.builder.scalar(DType::f32, 1),
                  t.builder.scalar(DType::u8, static_cast<double>(t.among({0, 3, 128, 255}))));
}

Val any_round_trip(Trial& t) {
  const Val scale = t.builder.scalar(DType::f32, 1.0 / 256);
  const Val zero_point = t.builder.scalar(DType::u8, static_cast<double>(t.among({0, 3, 128, 255})));
  const Val x = cast(t.input(DType::i32, any_shape(t), -600, 600), DType::f32) / 512.0;
  return dequantize(quantize(x, scale, zero_point), scale, zero_point) + x * sigmoid(x);
}

Val any_lookup(Trial& t) {
  const Val x = t.input(DType::u8, {t.dynamic(t.among({1, 63, 64, 300, 5000}))}, 0, 255);
  return t.builder.emit(op::lookup, {x, t.weights(DType::u8, {256})});
}

Val any_transpose(Trial& t) {
  const std::array types{DType::f32, DType::u8};
  const Shape shape{t.few(), t.among({2, 3, 4, t.edge()}), t.dynamic(t.among({t.edge(), 1100}))};
  const Val x = t.input(types[t.below(2)], t.below(2) == 0 ? shape : Shape{shape[0], shape[2], shape[1]});
  return t.below(2) == 0 ? move_axis(x, 1, 2) : move_axis(x, 1, 2) + t.input(x.dtype(), {x.dim(0), x.dim(2), x.dim(1)});
}

/// The reduction keeps the first value from being fused into the second.
Val any_shared_value(Trial& t) {
  const DType dtype = any_number_type(t);
  const Shape shape{t.dynamic(t.edge()), t.edge()};
  const Val first = t.input(dtype, shape) * t.input(dtype, shape);
  const Val second = abs(first) + t.input(dtype, shape);
  return reduce(op::reduce_max, first, {1}) + reduce(op::reduce_max, second, {1});
}

Val any_power(Trial& t) {
  const Shape shape{t.dynamic(t.edge())};
  const Val x = t.input(DType::f32, shape);
  return apply(op::pow, t.below(3) == 0 ? x : abs(x) + 0.5, t.input(DType::f32, shape) * 4.0);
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
    {"the delta rule", any_delta_rule, 40},
    {"top-k, gather and scatter", any_selection},
    {"elementwise programs and copies", any_elementwise},
    {"GGUF blocks", any_block_op},
    {"non-maximum suppression", any_suppression, 50},
    {"decision trees", any_forest, 60},
    {"long reductions and variances", any_long_reduction, 60},
    {"conv of narrow groups", any_conv_of_narrow_groups, 60},
    {"blends", any_blend, 60},
    {"counting", any_count, 25},
    {"matmul that is deep enough for pairs", any_deep_matmul, 12},
    {"conv that is deep enough for pairs", any_deep_conv, 6},
    {"requantized conv", any_requantized_conv, 80},
    {"quantize and dequantize in one program, and SiLU", any_round_trip, 40},
    {"lookups", any_lookup, 25},
    {"transposes", any_transpose, 80},
    {"programs with several results", any_shared_value, 40},
    {"powers", any_power, 25},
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
