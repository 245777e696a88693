// A network's inputs and weights.
#include "frontends/gguf/network.h"

#include <algorithm>

#include "core/ops/state.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::gguf {
namespace {

constexpr int64_t kDefaultFixedLength = 32;
constexpr int64_t kMaxSize = 1 << 24;

/// The lengths that --input-shape or a run's input allow, if either is given.
std::optional<Interval> given_lengths(const ImportOptions& options) {
  std::optional<Interval> length;
  for (const auto& [name, shape] : options.input_shapes) {
    if (name != "tokens" || shape.size() != 1) invalid("--input-shape: the one input is tokens, with one axis");
    length = shape[0];
  }
  if (options.run_inputs.size() > 1) invalid("too many inputs are given; the inputs are: tokens");
  for (const NamedTensor& given : options.run_inputs) {
    if (!given.name.empty() && given.name != "tokens")
      invalid("no input is named {}; the inputs are: tokens", given.name);
    const Tensor& tensor = given.plain();
    if (tensor.dtype() != DType::i64 || tensor.rank() != 1)
      invalid("input tokens: expected i64[n], found {}", describe(tensor));
    length = {tensor.count(), tensor.count()};
  }
  return length;
}

}  // namespace

Network::Network(const File& file, const Architecture& architecture, const ImportOptions& options, Imported& imported)
    : file_(file), imported_(imported), architecture_(file.metadata().string("general.architecture")) {
  if (!options.constants.empty() || !options.outputs.empty()) invalid("--const and --outputs are not for GGUF models");
  const auto is_rounded = [](const auto& entry) { return entry.first.starts_with("blk.") && entry.second.format; };
  cache_type_ = options.cache_type.value_or(std::ranges::any_of(file.weights(), is_rounded) ? DType::f16 : DType::f32);
  add_tokens(architecture, options);
}

int64_t Network::default_context(const Architecture& architecture) const {
  const int64_t trained = size("context_length");
  // A longer context would switch LongRoPE to its other factors, also for short texts.
  if (has("rope_factors_long") || pooling() != Pooling::none || count("attention.causal", 1) == 0)
    return std::min(trained, kPlannedTokens);
  // Within a window, it does not matter that the architecture has no use for one.
  const int64_t window = count("attention.sliding_window", 0);
  const bool is_bound = window > 0 && std::ranges::count(architecture.own_keys, "attention.sliding_window") == 0;
  return is_bound ? std::min(trained, std::max(window, kPlannedTokens)) : trained;
}

void Network::add_tokens(const Architecture& architecture, const ImportOptions& options) {
  std::optional<Interval> bounds;
  for (const auto& [name, interval] : options.dims) {
    if (name != "n") invalid("--dim {}: the model has no such dimension; it has n", display(name));
    bounds = interval;
  }
  if (const std::optional<Interval> given = given_lengths(options)) bounds = given;
  const int64_t trained = size("context_length");
  context_ = options.context > 0 ? options.context : std::max(default_context(architecture), bounds ? bounds->max : 0);
  if (options.static_shapes && !bounds) {
    const int64_t length = options.context > 0 ? context_ : std::min(context_, kDefaultFixedLength);
    if (options.context == 0)
      warn(
          {"unbound-dimension", fmt::format("the number of tokens is fixed at {}", length), "set it with --context N"});
    bounds = {length, length};
  }
  const Interval lengths =
      bounds.value_or(Interval{1, options.context > 0 ? context_ : std::min(context_, kPlannedTokens)});
  if (lengths.min < 1 || lengths.max > context_)
    invalid("a run takes 1 to {} tokens (--context), not {}", context_, lengths.min < 1 ? lengths.min : lengths.max);
  if (context_ > trained) {
    warn({"long-context", fmt::format("the model was trained for {} tokens, not {}", trained, context_),
          "lower --context, or expect worse results past that"});
  }
  const Dim count = Dim::symbol("n", lengths);
  tokens_ = builder_.input("tokens", {DType::i64, {count}});
  for (const NamedTensor& given : options.run_inputs) imported_.run_inputs.push_back({"tokens", given.tensor});
  // Without `past` and `skip`, every run starts a new text. Pooling is always over one whole text.
  if (options.static_shapes || pooling() != Pooling::none || (count.is_static() && lengths.max > 1)) return;
  past_ = past_tokens(context_, options.context > 0);
  skip_ = Dim::symbol("skip", {0, lengths.max - 1});
}

int64_t Network::count(const std::string& name, std::optional<int64_t> fallback) const {
  const std::vector<int64_t> list = metadata().integers(key(name));
  if (list.size() > 1 && layer_index_ >= std::ssize(list)) invalid("the metadata {} has too few entries", key(name));
  return list.size() > 1 ? list[layer_index_] : metadata().integer(key(name), fallback);
}

int64_t Network::size(const std::string& name, std::optional<int64_t> fallback) const {
  const int64_t value = count(name, fallback);
  if (value < 1 || value > kMaxSize) invalid("the metadata {} is {}, outside 1..{}", key(name), value, kMaxSize);
  return value;
}

bool Network::is_local(int64_t usual_period, bool global_comes_first) const {
  const std::string name = key("attention.sliding_window_pattern");
  if (const std::vector<double> flags = metadata().reals(name); flags.size() > 1)
    return flags[layer_index_ % flags.size()] != 0;
  const int64_t period = metadata().integer(name, usual_period);
  return period <= 0 || layer_index_ % period != (global_comes_first ? 0 : period - 1);
}

void Network::ignore(const std::string& prefix) {
  for (const auto& [name, unused] : file_.weights()) {
    if (name.starts_with(layer_ + prefix)) used_.insert(name);
  }
}

const Weight& Network::weight(const std::string& name) {
  const auto found = file_.weights().find(name);
  if (found == file_.weights().end()) invalid("the tensor {} is missing", name);
  used_.insert(name);
  return found->second;
}

Val Network::constant(const std::string& name, BindingPtr binding) {
  const auto [known, is_new] = constants_.try_emplace(name);
  if (is_new) known->second = builder_.constant(std::move(binding), name);
  return known->second;
}

Val Network::matrix(const std::string& name) {
  const Weight& found = weight(name);
  if (found.shape.size() != 2) invalid("the tensor {} is {}, not a matrix", name, to_text(found.shape));
  return constant(name, Binding::of(found.stored));
}

void Network::name_nodes(const std::string& name) {
  builder_.sources = {layer_ + name};
  ++imported_.source_nodes;
}

Val Network::layers(Val x, const std::function<Val(Val, int64_t)>& body) {
  // The last blocks may be for guessing further tokens, which only speculative decoding does.
  const int64_t last = size("block_count") - count("nextn_predict_layers", 0) - 1;
  if (last < 0 || last >= size("block_count")) invalid("the metadata {} leaves no layers", key("nextn_predict_layers"));
  for (layer_index_ = 0; layer_index_ < size("block_count"); ++layer_index_) {
    layer_ = fmt::format("blk.{}.", layer_index_);
    is_last_layer_ = layer_index_ == last;
    if (layer_index_ > last) {
      ignore("");
    } else {
      x = in_context(fmt::format("layer {}", layer_index_), [&] { return body(x, layer_index_); });
    }
  }
  layer_.clear();
  layer_index_ = 0;
  return x;
}

Module Network::finish() {
  if (most_rewind_) {
    name_nodes("state");
    limit_rewinding(builder_, past_, tokens_.dim(0), *most_rewind_);
  }
  for (const auto& [name, unused] : file_.weights()) {
    if (!used_.contains(name))
      unsupported("the tensor {} has no place in the {} that Ingot knows", display(name), architecture_);
  }
  return builder_.finish(outputs_, output_names_);
}

}  // namespace ingot::gguf
