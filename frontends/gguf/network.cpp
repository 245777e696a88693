// A network's inputs and weights.
#include "frontends/gguf/network.h"

#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::gguf {
namespace {

/// The caches grow with the context, so a model that was trained for more gets this much unless the user asks.
constexpr int64_t kDefaultContext = 4096;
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

Network::Network(const File& file, const ImportOptions& options, Imported& imported)
    : file_(file), imported_(imported), architecture_(file.metadata().string("general.architecture")) {
  if (!options.constants.empty() || !options.outputs.empty()) invalid("--const and --outputs are not for GGUF models");
  add_tokens(options);
}

void Network::add_tokens(const ImportOptions& options) {
  std::optional<Interval> bounds;
  for (const auto& [name, interval] : options.dims) {
    if (name != "n") invalid("--dim {}: the model has no such dimension; it has n", display(name));
    bounds = interval;
  }
  if (const std::optional<Interval> given = given_lengths(options)) bounds = given;
  const int64_t trained = size("context_length");
  context_ =
      options.context > 0 ? options.context : std::max(std::min(trained, kDefaultContext), bounds ? bounds->max : 0);
  if (options.static_shapes && !bounds) {
    const int64_t length = options.context > 0 ? context_ : std::min(context_, kDefaultFixedLength);
    if (options.context == 0)
      warn(
          {"unbound-dimension", fmt::format("the number of tokens is fixed at {}", length), "set it with --context N"});
    bounds = {length, length};
  }
  const Interval lengths = bounds.value_or(Interval{1, context_});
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
  past_ = Dim::symbol("past", {0, context_ - 1});
  skip_ = Dim::symbol("skip", {0, lengths.max - 1});
}

int64_t Network::size(const std::string& name, std::optional<int64_t> fallback) const {
  const int64_t value = metadata().integer(key(name), fallback);
  if (value < 1 || value > kMaxSize) invalid("the metadata {} is {}, outside 1..{}", key(name), value, kMaxSize);
  return value;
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
  const int64_t count = size("block_count");
  for (int64_t index = 0; index < count; ++index) {
    layer_ = fmt::format("blk.{}.", index);
    is_last_layer_ = index == count - 1;
    x = in_context(fmt::format("layer {}", index), [&] { return body(x, index); });
  }
  layer_.clear();
  return x;
}

Module Network::finish() {
  for (const auto& [name, unused] : file_.weights()) {
    if (!used_.contains(name))
      unsupported("the tensor {} has no place in the {} that Ingot knows", display(name), architecture_);
  }
  return builder_.finish(outputs_, output_names_);
}

}  // namespace ingot::gguf
