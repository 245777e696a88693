#include "core/quant/sensitivity.h"

#include <array>
#include <numeric>
#include <utility>

#include "core/ops/ops.h"
#include "core/passes/cloner.h"
#include "core/quant/parts.h"
#include "core/quant/streams.h"

namespace ingot::quant {
namespace {

/// A row of the last input holds a grid's steps per unit, its lowest and highest step, and its scale: 0 for no grid.
constexpr int64_t kGridNumbers = 4;

Module with_simulated_rounding(const Module& module, const std::unordered_map<const Value*, int64_t>& rows) {
  Cloner cloner(module);
  Builder& builder = cloner.builder();
  Vals inputs;
  for (const Value& input : module.program->inputs)
    inputs.push_back(builder.input(module.input_names[inputs.size()], input.type));
  const Val grids = builder.input("simulated grids", {DType::f32, {std::ssize(rows) * kGridNumbers}});
  const auto rounded = [&](const Value* value, Val x) {
    if (!rows.contains(value)) return x;
    const auto number = [&](int64_t index) {
      return cast(reshape(slice(grids, 0, rows.at(value) * kGridNumbers + index, 1), {}), x.dtype());
    };
    const Val scale = number(3);
    return select(less(0, scale), clamp(apply(op::round, x * number(0)), number(1), number(2)) * scale, x);
  };
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = rounded(&module.program->inputs[i], inputs[i]);
  cloner.walk(inputs, [&](const Node& node) {
    cloner.copy(node);
    for (const Value& output : node.outputs) cloner.bind(&output, rounded(&output, cloner[&output]));
  });
  return cloner.finish();
}

/// Sums for the plain numbers of one output, and for its probabilities. Errors in probabilities are large only at close
/// calls, which few samples have. So these are compared on scales on which clear calls show their errors too.
class Powers {
 public:
  void add(const Tensor& exact, const Tensor& found, const std::vector<bool>& shares) {
    if (exact.dtype() != DType::f32) return add(in_f32(exact), in_f32(found), shares);
    const std::span wanted(exact.data<float>(), exact.count());
    const std::span actual(found.data<float>(), found.count());
    const size_t classes = exact.rank() > 0 ? exact.shape().back() : 1;
    if (shares == std::vector{true} && classes > 1 &&
        std::fabs(std::reduce(wanted.begin(), wanted.begin() + exact.shape().back()) - 1) < 1e-3) {
      for (size_t first = 0; first < wanted.size(); first += classes)
        add_choice(wanted.subspan(first, classes), actual.subspan(first, classes));
      return;
    }
    for (size_t i = 0; i < wanted.size(); ++i) {
      const bool is_share = shares[shares.size() > 1 ? i : 0];
      if (is_share) {
        add_pair(1, stretched(wanted[i]), stretched(actual[i]), wanted[i] * wanted[i]);
      } else {
        add_pair(0, wanted[i], actual[i], wanted[i] * wanted[i]);
      }
    }
  }

  [[nodiscard]] double noise_share() const {
    return (signal_[0] > 0 ? noise_[0] / signal_[0] : 0) + (signal_[1] > 0 ? noise_[1] / signal_[1] : 0);
  }

 private:
  static Tensor in_f32(const Tensor& tensor) { return Tensor::of_reals(DType::f32, tensor.shape(), tensor.reals()); }
  static float stretched(float share) { return std::sqrt(std::fabs(share)) - std::sqrt(std::fabs(1 - share)); }

  void add_pair(size_t kind, double wanted, double actual, double power) {
    if (!std::isfinite(wanted)) return;
    signal_[kind] += power;
    noise_[kind] += std::isfinite(actual) ? (actual - wanted) * (actual - wanted) : power;
  }

  /// Compares the log-odds of the two likeliest classes, which count for less the further they are from even.
  void add_choice(std::span<const float> wanted, std::span<const float> actual) {
    size_t best = 0;
    size_t second = 1;
    for (size_t i = 1; i < wanted.size(); ++i) {
      if (wanted[i] > wanted[second]) second = i;
      if (wanted[i] > wanted[best]) second = std::exchange(best, i);
    }
    const auto odds = [&](std::span<const float> row) {
      return std::asinh(std::log((row[best] + 1e-30) / (row[second] + 1e-30)) / 4);
    };
    add_pair(1, odds(wanted), odds(actual), 1);
  }

  std::array<double, 2> signal_{}, noise_{};
};

}  // namespace

Sensitivity::Sensitivity(const Module& module, const std::vector<const Value*>& values, Samples samples,
                         const Host& host)
    : samples_(std::move(samples)) {
  for (const Value* value : values) rows_.emplace(value, rows_.size());
  run_ = host.make_runner(with_simulated_rounding(module, rows_));
  for (const Value* output : module.program->outputs) shares_.push_back(find_shares(module, output));
  exact_ = run({});
}

std::vector<Tensors> Sensitivity::run(const Grids& rounded) const {
  Tensor grids(DType::f32, {std::ssize(rows_) * kGridNumbers});
  for (const auto& [value, grid] : rounded) {
    const std::array<double, kGridNumbers> numbers{
        1 / grid.scale, static_cast<double>(lowest_integer(grid.dtype) - grid.zero_point),
        static_cast<double>(highest_integer(grid.dtype) - grid.zero_point), grid.scale};
    for (int64_t i = 0; i < kGridNumbers; ++i) grids.set_real(rows_.at(value) * kGridNumbers + i, numbers[i]);
  }
  StreamRunner stream(run_, samples_);
  std::vector<Tensors> results;
  for (int64_t index = 0; index < samples_.count; ++index) {
    Tensors sample = samples_.load(index);
    sample.push_back(grids);
    results.push_back(stream(index, sample));
  }
  return results;
}

double Sensitivity::noise(const Grids& rounded) const {
  const std::vector<Tensors> found = run(rounded);
  double total = 0;
  for (size_t output = 0; output < shares_.size(); ++output) {
    if (is_fed_back(samples_, output)) continue;
    Powers powers;
    for (size_t index = 0; index < found.size(); ++index)
      powers.add(exact_[index][output], found[index][output], shares_[output]);
    total += powers.noise_share();
  }
  return total;
}

}  // namespace ingot::quant
