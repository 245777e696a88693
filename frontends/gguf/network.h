// The blocks that architectures are assembled from. Tensors are named as in the file, without `.weight` or `.bias`.
#pragma once

#include <set>

#include "core/ir/import.h"
#include "core/ops/language.h"
#include "frontends/gguf/architecture.h"
#include "frontends/gguf/file.h"

namespace ingot::gguf {

/// RoPE's cosines and sines for this run's positions.
struct Rotation {
  Val cosines, sines;
  /// Whether each rotated pair is two adjacent elements, rather than one from each half of the head.
  bool is_interleaved = false;
};

struct AttentionStyle {
  std::optional<Rotation> rotation = {};
  bool normalizes_heads = false;
  bool is_causal = true;
  /// How many tokens each sees: itself and those before it, or where it is not causal, half as many on each side.
  int64_t window = INT32_MAX;
  /// The factor on the scores. If 0, it is the file's `attention.scale`, or else 1 / √depth.
  double scale = 0;
  double cap = 0;
  /// Of a head. If 0, it is head_depth().
  int64_t depth = 0;
  bool normalizes_values = false;
  /// Whether each query head is followed by a gate on its result.
  bool is_gated = false;
  /// One more factor on each token's queries, as [tokens, 1, 1].
  Val query_factors = {};
  /// The earlier layer whose keys and values this one uses.
  std::optional<int64_t> source_layer = {};
};

using Activation = Val (*)(Val);
inline Val silu(Val x) { return x * sigmoid(x); }
inline Val gelu(Val x) { return apply(op::gelu_tanh, x); }

using Gating = Val (*)(Val gate, Val up);
template <Activation activation>
Val gated(Val gate, Val up) {
  return activation(gate) * up;
}

/// Permutes an axis, unless `order` is empty.
Val reordered(Val x, const Ints& order, int64_t axis);
/// [tokens, width] as [tokens, heads, depth].
Val by_head(Val x, int64_t heads);

/// Builds one model from a GGUF file. Activations are [tokens, width].
class Network {
 public:
  Network(const File& file, const Architecture& architecture, const ImportOptions& options, Imported& imported);

  /// The metadata key `ARCHITECTURE.name`.
  [[nodiscard]] std::string key(const std::string& name) const { return architecture_ + "." + name; }
  [[nodiscard]] const text::Metadata& metadata() const { return file_.metadata(); }
  /// The integer under key(name), which must be positive. Of a list, it is the current layer's.
  [[nodiscard]] int64_t size(const std::string& name, std::optional<int64_t> fallback = {}) const;
  [[nodiscard]] double real(const std::string& name, double fallback) const {
    return metadata().real(key(name), fallback);
  }
  /// The same as size(), but it may be 0.
  [[nodiscard]] int64_t count(const std::string& name, std::optional<int64_t> fallback = {}) const;
  [[nodiscard]] int64_t heads() const { return size("attention.head_count"); }
  [[nodiscard]] int64_t head_depth() const { return size("attention.key_length", size("embedding_length") / heads()); }
  [[nodiscard]] int64_t context() const { return context_; }
  /// How far before the end of its text a run may start, if there is a limit.
  [[nodiscard]] std::optional<int64_t> most_rewind() const { return most_rewind_; }
  /// Whether the current layer uses the sliding window. The file has a flag for each layer, or a period with one global
  /// layer, which is its last unless it comes first.
  [[nodiscard]] bool is_local(int64_t usual_period, bool global_comes_first = false) const;

  /// Runs `body` on each layer in turn. Inside it, tensor names get the layer's prefix, `blk.N.`.
  Val layers(Val x, const std::function<Val(Val, int64_t index)>& body);
  [[nodiscard]] bool has(const std::string& name) const { return file_.weights().contains(layer_ + name + ".weight"); }

  /// Accepts the tensors whose names start with this, in the current layer, although nothing reads them.
  void ignore(const std::string& prefix);
  /// As f32, by its whole name within the current layer.
  Val tensor(const std::string& name) { return floats(layer_ + name); }

  Val positions();
  Val token_embedding(const std::string& table = "token_embd") { return rows_of(table, tokens_); }
  Val position_embedding();
  Val rows_of(const std::string& table, Val indices);
  /// Multiplies by the matrix `name`, and adds its bias if the file has one. `order` permutes the outputs.
  Val linear(Val x, const std::string& name, const Ints& order = {});
  Val rms_norm(Val x, const std::string& name);
  Val plain_rms_norm(Val x);
  Val layer_norm(Val x, const std::string& name);
  Val attention(Val x, const AttentionStyle& style);
  Val feed_forward(Val x, Activation activation);
  /// The gate is its own matrix, or the first half of `ffn_up`.
  Val gated_feed_forward(Val x, Activation activation);
  /// A mixture of gated experts, of which each token gets those with the best `scores`, weighted by their softmax.
  Val experts(Val x, Val scores, Gating gating);
  /// A causal depthwise convolution along the tokens.
  Val short_convolution(Val x, const std::string& name);
  /// Gated DeltaNet, which is a linear attention.
  Val delta_net(Val x);
  /// In the last layer, drops the tokens whose logits are not wanted.
  Val wanted_rows(Val x);
  /// The residual sum.
  Val join_attention(Val x, Val branch) { return wanted_rows(x + branch); }

  [[nodiscard]] int64_t rotated_depth() const { return size("rope.dimension_count", head_depth()); }
  /// RoPE with the scaling that the metadata gives, and the base under `rope.NAME`, or else the usual one.
  Rotation rotation(bool is_interleaved, const std::string& base_name = "freq_base");
  Rotation unscaled_rotation(double base, int64_t depth);

  /// Adds the output `embeddings`, and `pooled` too if the file names a pooling.
  void add_embeddings(Val states);
  /// Calls add_embeddings() if the file names a pooling. Otherwise adds `logits`, soft-capped unless the cap is 0.
  void add_decoder_outputs(Val states, double logit_cap = 0, double logit_divisor = 1);
  void warn(Warning warning) { imported_.warnings.push_back(std::move(warning)); }
  /// Refuses a file with tensors that nothing has read.
  Module finish();

 private:
  /// As GGUF numbers them.
  enum class Pooling { none, mean, first, last };

  [[nodiscard]] Pooling pooling() const;
  /// Projects with the matrix `output`, or without one, with the token embedding (tied weights).
  Val logits(Val x);
  void add_output(const std::string& name, Val value);
  [[nodiscard]] int64_t default_context(const Architecture& architecture) const;
  void add_tokens(const Architecture& architecture, const ImportOptions& options);
  Vals projections(Val x, const AttentionStyle& style, int64_t depth);
  Val cached(Val x, int64_t window);
  Val expert_linear(Val x, const std::string& name, Val choices);
  /// A recurrent state, which starts as zeros. keep() sets it for the next run.
  Val recall(const std::string& name, const Shape& shape);
  void keep(const std::string& name, Val next);
  const Weight& weight(const std::string& name);
  Val constant(const std::string& name, BindingPtr binding);
  /// As f32.
  Val floats(const std::string& name) { return constant(name, weight(name).decoded()); }
  Val optional_floats(const std::string& name) { return file_.weights().contains(name) ? floats(name) : Val(); }
  /// As the file stores it: f32, or else the bytes of its blocks.
  Val matrix(const std::string& name);
  void name_nodes(const std::string& name);
  Rotation rotation_by(const std::vector<double>& frequencies, double magnitude);

  const File& file_;
  Imported& imported_;
  Builder builder_;
  std::string architecture_;
  int64_t context_ = 0;
  Val tokens_;
  Dim past_, skip_;
  std::string layer_;
  int64_t layer_index_ = 0;
  bool is_last_layer_ = false;
  DType cache_type_ = DType::f32;
  std::optional<int64_t> most_rewind_;
  /// Each layer's keys and values.
  std::map<int64_t, std::pair<Val, Val>> attended_;
  std::set<std::string> used_;
  std::map<std::string, Val> constants_;
  Vals outputs_;
  std::vector<std::string> output_names_;
};

using Layer = std::function<Val(Val, int64_t index)>;

/// How a decoder differs from Llama's.
struct DecoderStyle {
  /// Mixes the normalized tokens, as attention does.
  Layer mix;
  const char* ffn_norm = "ffn_norm";
  const char* output_norm = "output_norm";
  Gating expert_gating = gated<silu>;
  double embedding_scale = 1, residual_scale = 1, logit_divisor = 1;
};

/// Pre-norm layers, each with a SiLU-gated feed-forward block, or with experts if the file has them.
void decoder(Network& net, const DecoderStyle& style);
/// The same, with one kind of attention.
void llama_like(Network& net, const AttentionStyle& style);
/// Gemma's layers, which have a norm after each block too.
void gemma_like(Network& net, const AttentionStyle& local, const AttentionStyle& global, int64_t period,
                double usual_cap);

}  // namespace ingot::gguf
