// RNN, GRU and LSTM as loops. The input projections of all steps are one matmul before the loop.
#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

using Project = std::function<Val(Val, size_t, int64_t)>;
using Activation = std::function<Val(Val)>;

constexpr size_t kInputWeights = 1;
constexpr size_t kStateWeights = 2;
constexpr size_t kFirstState = 5;

/// What a cell is given for one direction.
struct Direction {
  int64_t index;
  std::vector<Activation> activations;
  Val state_bias;
};

/// Computes the next states from the projected input and the current states. The first state is the output.
using Cell = std::function<Vals(const Direction&, Val from_input, const Vals& states)>;

/// Activations take their parameters from two shared lists, in order.
std::vector<Activation> read_activations(Call& c, const std::vector<std::string>& defaults, int64_t directions) {
  std::vector<std::string> names;
  for (int64_t i = 0; i < directions; ++i) names.insert(names.end(), defaults.begin(), defaults.end());
  if (const AttributeDef* given = c.attribute("activations")) {
    if (given->strings.size() < names.size())
      invalid("expected {} activations, found {}", names.size(), given->strings.size());
    names = given->strings;
  }
  const std::array lists{c.attribute("activation_alpha"), c.attribute("activation_beta")};
  std::array<size_t, 2> taken{};
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    std::vector<double> parameters;
    named_activation(name, c.builder.scalar(DType::f32, 0), [&](double otherwise) {
      const size_t which = parameters.size();
      return parameters.emplace_back(lists[which] != nullptr && taken[which] < lists[which]->reals.size()
                                         ? lists[which]->reals[taken[which]++]
                                         : otherwise);
    });
    activations.emplace_back(
        [=](Val x) { return named_activation(name, x, [&, next = 0](double) mutable { return parameters[next++]; }); });
  }
  return activations;
}

Val clipped(Call& c, Val x) { return c.attribute("clip") != nullptr ? clamp(x, -c.real("clip"), c.real("clip")) : x; }

Items recur(Call& c, const std::vector<std::string>& default_activations, size_t state_count, const Project& project,
            const Cell& cell) {
  const bool batch_first = c.flag("layout");
  const auto time_major = [&](Val x) { return batch_first ? transpose(x, {1, 0, 2}) : x; };
  const Val x = time_major(widened(c.ranked(0, 3)));
  const std::string heading = c.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = heading == "bidirectional" ? 2 : 1;
  const int64_t hidden = c.integer("hidden_size", c.ranked(kStateWeights, 3).dim(2).value());
  const std::vector<Activation> activations = read_activations(c, default_activations, directions);
  Vals sequences;
  std::vector<Vals> last_states(state_count);
  for (int64_t index = 0; index < directions; ++index) {
    const auto first = activations.begin() + index * std::ssize(default_activations);
    Direction direction{index, {first, first + std::ssize(default_activations)}, {}};
    Val from_input = project(x, kInputWeights, index);
    const Vals biases = split_evenly(
        c.has(3) ? pick(widened(c[3]), 0, index) : filled(c.builder, x.dtype(), {from_input.dim(2) * 2}, 0), 0, 2);
    from_input = from_input + biases[0];
    direction.state_bias = biases[1];
    Vals initial;
    for (size_t k = kFirstState; k < kFirstState + state_count; ++k) {
      initial.push_back(c.has(k) ? pick(time_major(widened(c[k])), 0, index)
                                 : filled(c.builder, x.dtype(), {x.dim(1), hidden}, 0));
    }
    const bool backward = heading == "reverse" || index == 1;
    const Vals results = repeat(c.builder, x.dim(0), initial, [&](Val turn, const Vals& states) {
      const Val time = backward ? c.builder.dim(x.dim(0) - 1) - turn : turn;
      Vals next = cell(direction, gather(from_input, time, 0), states);
      next.push_back(next[0]);
      if (!c.has(4)) return next;
      // Past its length, a sequence keeps its state and gives zeros.
      const Val active = less(time, along_axis(cast(c[4], DType::i64), 0, 2));
      for (size_t k = 0; k < next.size(); ++k)
        next[k] = select(active, next[k], k < state_count ? Operand(states[k]) : Operand(0));
      return next;
    });
    sequences.push_back(backward ? reverse(results.back(), 0) : results.back());
    for (size_t k = 0; k < state_count; ++k) last_states[k].push_back(results[k]);
  }
  const Val y = stack(sequences, 1);
  Items outputs = cast(batch_first ? transpose(y, {2, 0, 1, 3}) : y, c[0].dtype());
  for (const Vals& states : last_states) outputs.emplace_back(cast(time_major(stack(states, 0)), c[0].dtype()));
  return outputs;
}

Val weights_of(Call& c, size_t input, int64_t direction) {
  return transpose(pick(widened(c.ranked(input, 3)), 0, direction), {1, 0});
}

Project float_projection(Call& c) {
  return [&c](Val x, size_t input, int64_t direction) { return matmul(x, weights_of(c, input, direction)); };
}

Items rnn(Call& c) {
  const Project project = float_projection(c);
  return recur(c, {"Tanh"}, 1, project, [&](const Direction& d, Val from_input, const Vals& states) {
    return Vals{d.activations[0](clipped(c, project(states[0], kStateWeights, d.index) + d.state_bias + from_input))};
  });
}

Items gru(Call& c) {
  return recur(
      c, {"Sigmoid", "Tanh"}, 1, float_projection(c), [&](const Direction& d, Val from_input, const Vals& states) {
        const Val state = states[0];
        const Shape widths{state.dim(1) * 2, state.dim(1)};
        const Vals weights = split_by(weights_of(c, kStateWeights, d.index), 1, widths);
        const Vals biases = split_by(d.state_bias, 0, widths);
        const Vals inputs = split_by(from_input, 1, widths);
        const Vals gates =
            split_evenly(d.activations[0](clipped(c, matmul(state, weights[0]) + biases[0] + inputs[0])), 1, 2);
        const Val recurrent = c.flag("linear_before_reset") ? (matmul(state, weights[1]) + biases[1]) * gates[1]
                                                            : matmul(state * gates[1], weights[1]) + biases[1];
        return Vals{(1 - gates[0]) * d.activations[1](clipped(c, recurrent + inputs[1])) + gates[0] * state};
      });
}

}  // namespace

Items import_lstm(Call& c, const Project& project) {
  return recur(c, {"Sigmoid", "Tanh", "Tanh"}, 2, project, [&](const Direction& d, Val from_input, const Vals& states) {
    // The gates come in the order input, output, forget, cell.
    const Vals sums = split_evenly(project(states[0], kStateWeights, d.index) + d.state_bias + from_input, 1, 4);
    const auto gate = [&](size_t which, Val cell) {
      const Val peephole = c.has(7) ? split_evenly(pick(widened(c[7]), 0, d.index), 0, 3)[which] : Val();
      return d.activations[0](clipped(c, peephole ? sums[which] + peephole * cell : sums[which]));
    };
    const Val input = gate(0, states[1]);
    const Val forget = c.flag("input_forget") ? 1 - input : gate(2, states[1]);
    const Val cell = forget * states[1] + input * d.activations[1](clipped(c, sums[3]));
    return Vals{gate(1, cell) * d.activations[2](cell), cell};
  });
}

Operators recurrent_operators() {
  return {
      {"RNN", rnn},
      {"GRU", gru},
      {"LSTM", [](Call& c) { return import_lstm(c, float_projection(c)); }},
  };
}

}  // namespace ingot::onnx_import
