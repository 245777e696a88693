#include "core/quant/streams.h"

#include <algorithm>
#include <unordered_set>

#include "core/eval/value_ranges.h"
#include "core/passes/kept_state.h"
#include "core/support/fail.h"
#include "core/support/numbers.h"
#include "core/support/text.h"

namespace ingot::quant {
namespace {

/// How many samples are run to see whether they hold recorded states.
constexpr int64_t kProbedFrames = 16;

bool can_feed(const Graph& graph, State state) {
  const Type& type = graph.inputs[state.input].type;
  return is_float(type.dtype) && type == graph.outputs[state.output]->type;
}

/// The pairs of one type in which the output depends on the input. A model needs another input and another output.
States possible_states(const Graph& graph) {
  States pairs;
  for (size_t input = 0; input < graph.inputs.size() && graph.inputs.size() > 1 && graph.outputs.size() > 1; ++input) {
    std::unordered_set<const Value*> reached{&graph.inputs[input]};
    for (const auto& node : graph.nodes) {
      if (std::ranges::none_of(values_read(*node), [&](const Value* value) { return reached.contains(value); }))
        continue;
      for (const Value& output : node->outputs) reached.insert(&output);
    }
    for (size_t output = 0; output < graph.outputs.size(); ++output) {
      if (can_feed(graph, {input, output}) && reached.contains(graph.outputs[output])) pairs.push_back({input, output});
    }
  }
  return pairs;
}

/// A name without the words that tell a state's two ends apart: "h0" and "hn", "past_key" and "present_key".
std::string stem_of(const std::string& name) {
  std::string stem = lower_case(name);
  for (const std::string_view word : {"output", "input", "present", "past", "prev", "next", "new", "out", "in"}) {
    if (stem.starts_with(word)) stem.erase(0, word.size());
    if (stem.ends_with(word)) stem.resize(stem.size() - word.size());
  }
  std::erase_if(stem, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  if (stem.size() > 1 && (stem.back() == 'n' || stem.back() == '0')) stem.pop_back();
  return stem;
}

bool are_named_alike(const Module& module, State state) {
  const std::string stem = stem_of(module.input_names[state.input]);
  return std::ranges::any_of(stem, [](unsigned char letter) { return std::isalpha(letter) != 0; }) &&
         stem == stem_of(module.output_names[state.output]);
}

bool is_zero(const Tensor& tensor) { return tensor.count() == 0 || range_of(tensor).magnitude() == 0; }

/// Whether `recorded` is `computed`, as another runtime would have rounded it.
bool is_record_of(const Tensor& recorded, const Tensor& computed) {
  if (recorded.shape() != computed.shape() || is_zero(recorded)) return false;
  const double tolerance = range_of(recorded).magnitude() / 100;
  return std::ranges::equal(recorded.reals(), computed.reals(),
                            [&](double a, double b) { return std::fabs(a - b) <= tolerance; });
}

class StateFinder {
 public:
  StateFinder(const Module& module, Samples samples, const Host& host)
      : module_(module), samples_(std::move(samples)), run_(host.make_runner(module)), first_(samples_.load(0)) {}

  /// Takes the surest pairs first.
  States find(const States& possible) {
    States found;
    const auto take = [&](const std::function<bool(State)>& is_state) {
      for (const State pair : possible) {
        const auto overlaps = [&](State other) { return other.input == pair.input || other.output == pair.output; };
        if (std::ranges::none_of(found, overlaps) && is_state(pair)) found.push_back(pair);
      }
    };
    take([&](State pair) { return are_named_alike(module_, pair); });
    take([&](State pair) { return is_left_out(pair.input); });
    if (std::ranges::all_of(first_, &Tensor::count)) take([&](State pair) { return is_recorded(pair); });
    return found;
  }

  Samples with(const States& states) {
    for (size_t i = 0; i < first_.size(); ++i) {
      if (is_left_out(i) && (std::ranges::count(states, i, &State::input) == 0 || states.size() == first_.size()))
        invalid("the samples have no array {}; the model's inputs are {}", display(module_.input_names[i]),
                display_all(module_.input_names));
    }
    samples_.states = states;
    if (states.empty()) samples_.continues.clear();
    if (!states.empty()) are_states_given() ? find_continuations() : compute_states();
    return samples_;
  }

 private:
  [[nodiscard]] bool is_left_out(size_t input) const { return first_[input].count() == 0; }

  bool is_recorded(State pair) {
    const int64_t count = std::min(samples_.count - 1, kProbedFrames);
    int64_t matches = 0;
    for (int64_t index = 0; index < count; ++index) {
      const Tensor computed = run_(samples_.load(index))[pair.output];
      matches += is_record_of(samples_.load(index + 1)[pair.input], computed) ? 1 : 0;
    }
    return 2 * matches > count;
  }

  [[nodiscard]] bool are_states_given() const {
    if (std::ranges::any_of(samples_.states, [&](State state) { return is_left_out(state.input); })) return false;
    for (int64_t index = 0; index < samples_.count; ++index) {
      const Tensors sample = samples_.load(index);
      if (std::ranges::any_of(samples_.states, [&](State state) { return !is_zero(sample[state.input]); })) return true;
    }
    return false;
  }

  void find_continuations() {
    Tensors last;
    for (int64_t index = 0; index < samples_.count; ++index) {
      const Tensors sample = samples_.load(index);
      const auto follows = [&](State state) { return is_record_of(sample[state.input], last[state.output]); };
      samples_.continues[index] = index > 0 && std::ranges::all_of(samples_.states, follows);
      last = run_(sample);
    }
  }

  void compute_states() {
    const auto computed = std::make_shared<std::vector<Tensors>>();
    Tensors last;
    for (int64_t index = 0; index < samples_.count; ++index) {
      Tensors sample = samples_.load(index);
      Tensors& own = computed->emplace_back();
      for (const auto& [input, output] : samples_.states) {
        const Type type = fixed_type(module_.program->inputs[input].type);
        own.push_back(samples_.continues[index] ? last[output] : Tensor(type.dtype, to_ints(type.shape)));
        sample[input] = own.back();
      }
      last = in_context(fmt::format("calibration sample {}", index), [&] { return run_(sample); });
    }
    samples_.load = [load = samples_.load, states = samples_.states, computed](int64_t index) {
      Tensors sample = load(index);
      for (size_t i = 0; i < states.size(); ++i) sample[states[i].input] = computed->at(index)[i];
      return sample;
    };
  }

  const Module& module_;
  Samples samples_;
  const Runner run_;
  const Tensors first_;
};

}  // namespace

States named_states(const Module& module, const std::vector<std::string>& pairs) {
  States states;
  for (const auto& [input, output] : state_ends(module, pairs, "--state")) states.push_back({input, output});
  return states;
}

Samples open_streams(const std::vector<std::string>& places, const Module& module, const ImageScaling& scaling,
                     const States& named, const Host& host) {
  const States possible = named.empty() ? possible_states(*module.program) : named;
  std::vector<bool> optional(module.input_names.size());
  for (const State state : possible) optional[state.input] = true;
  // Something must drive the stream.
  if (std::ranges::count(optional, false) == 0 && !optional.empty()) optional[0] = false;
  Samples samples = open_samples(places, module, scaling, optional);
  if (possible.empty() || samples.count == 0) return samples;
  StateFinder finder(module, samples, host);
  samples = finder.with(named.empty() ? finder.find(possible) : named);
  return samples.states.empty() ? open_samples(places, module, scaling) : samples;
}

Tensors StreamRunner::operator()(int64_t index, Tensors sample) {
  if (!samples_.continues.empty() && samples_.continues[index]) {
    for (const State state : samples_.states) sample[state.input] = last_[state.output];
  }
  return last_ = run_(sample);
}

bool is_fed_back(const Samples& samples, size_t output) {
  return std::ranges::count(samples.states, output, &State::output) > 0 && samples.is_stream();
}

}  // namespace ingot::quant
