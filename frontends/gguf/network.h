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
  int64_t window = INT32_MAX;
  /// The factor on the scores. If 0, it is the file's `attention.scale`, or else 1 / √depth.
  double scale = 0;
};

using Activation = Val (*)(Val);
inline Val silu(Val x) { return x * sigmoid(x); }
inline Val gelu(Val x) { return apply(op::gelu_tanh, x); }

/// Builds one model from a GGUF file. Activations are [tokens, width].
class Network {
 public:
  Network(const File& file, const ImportOptions& options, Imported& imported);

  /// The metadata key `ARCHITECTURE.name`.
  [[nodiscard]] std::string key(const std::string& name) const { return architecture_ + "." + name; }
  [[nodiscard]] const text::Metadata& metadata() const { return file_.metadata(); }
  /// The integer under key(name), which must be positive.
  [[nodiscard]] int64_t size(const std::string& name, std::optional<int64_t> fallback = {}) const;
  [[nodiscard]] int64_t heads() const { return size("attention.head_count"); }
  [[nodiscard]] int64_t head_depth() const { return size("attention.key_length", size("embedding_length") / heads()); }
  [[nodiscard]] int64_t context() const { return context_; }

  /// Runs `body` on each layer in turn. Inside it, tensor names get the layer's prefix, `blk.N.`.
  Val layers(Val x, const std::function<Val(Val, int64_t index)>& body);
  [[nodiscard]] bool has(const std::string& name) const { return file_.weights().contains(layer_ + name + ".weight"); }

  Val token_embedding() { return rows_of("token_embd", tokens_); }
  Val position_embedding();
  Val rows_of(const std::string& table, Val indices);
  /// Multiplies by the matrix `name`, and adds its bias if the file has one. `order` permutes the outputs.
  Val linear(Val x, const std::string& name, const Ints& order = {});
  Val rms_norm(Val x, const std::string& name);
  Val layer_norm(Val x, const std::string& name);
  Val attention(Val x, const AttentionStyle& style);
  Val feed_forward(Val x, Activation activation);
  /// The gate is its own matrix, or the first half of `ffn_up`.
  Val gated_feed_forward(Val x, Activation activation);
  /// The residual sum x + branch. In the last layer it also drops the tokens whose logits are not wanted.
  Val join_attention(Val x, Val branch);

  /// RoPE with the base and the scaling that the metadata gives.
  Rotation rotation(bool is_interleaved);
  Rotation unscaled_rotation(double base);

  /// Adds the output `embeddings`, and `pooled` too if the file names a pooling.
  void add_embeddings(Val states);
  /// Calls add_embeddings() if the file names a pooling. Otherwise adds `logits`, soft-capped unless the cap is 0.
  void add_decoder_outputs(Val states, double logit_cap = 0);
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
  void add_tokens(const ImportOptions& options);
  const Weight& weight(const std::string& name);
  Val constant(const std::string& name, BindingPtr binding);
  /// As f32.
  Val floats(const std::string& name) { return constant(name, weight(name).decoded()); }
  Val optional_floats(const std::string& name) { return file_.weights().contains(name) ? floats(name) : Val(); }
  /// As the file stores it: f32, or else the bytes of its blocks.
  Val matrix(const std::string& name);
  void name_nodes(const std::string& name);
  Val positions();
  [[nodiscard]] int64_t rotated_depth() const { return size("rope.dimension_count", head_depth()); }
  Rotation rotation_by(const std::vector<double>& frequencies, double magnitude);

  const File& file_;
  Imported& imported_;
  Builder builder_;
  std::string architecture_;
  int64_t context_ = 0;
  Val tokens_;
  Dim past_, skip_;
  std::string layer_;
  bool is_last_layer_ = false;
  std::set<std::string> used_;
  std::map<std::string, Val> constants_;
  Vals outputs_;
  std::vector<std::string> output_names_;
};

/// The decoder that Llama and its close relatives share: pre-norm attention and a SiLU-gated feed-forward block.
void llama_like(Network& net, const AttentionStyle& style);

}  // namespace ingot::gguf
