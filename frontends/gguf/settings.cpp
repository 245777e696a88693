#include "frontends/gguf/settings.h"

#include <algorithm>

#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::gguf {
namespace {

/// In these lists, a name that ends in a dot stands for all that start with it.
using Names = std::span<const std::string_view>;

/// Descriptions, and the records of the tools that made the file.
constexpr std::string_view kNotes[] = {"general.",      "split.",    "quantize.", "imatrix.",
                                       "mradermacher.", "training.", "unsloth."};

constexpr std::string_view kSamplingKeys[] = {"sequence",        "top_k",         "top_p",        "min_p",
                                              "xtc_probability", "xtc_threshold", "temp",         "penalty_last_n",
                                              "penalty_repeat",  "mirostat",      "mirostat_tau", "mirostat_eta"};

// The keys in the next four lists come after the architecture's name and a dot.
constexpr std::string_view kApplied[] = {"attention.causal",
                                         "attention.head_count",
                                         "attention.head_count_kv",
                                         "attention.key_length",
                                         "attention.layer_norm_epsilon",
                                         "attention.layer_norm_rms_epsilon",
                                         "attention.scale",
                                         "block_count",
                                         "context_length",
                                         "embedding_length",
                                         "feed_forward_length",
                                         "pooling_type",
                                         "rope.dimension_count",
                                         "rope.freq_base",
                                         "rope.freq_base_swa",
                                         "rope.scale_linear",
                                         "rope.scaling.attn_factor",
                                         "rope.scaling.factor",
                                         "rope.scaling.original_context_length",
                                         "rope.scaling.type",
                                         "rope.scaling.yarn_beta_fast",
                                         "rope.scaling.yarn_beta_slow"};
/// Ignored: they repeat what the tensors' shapes say, or concern experts, whose block checks them.
constexpr std::string_view kRedundant[] = {"attention.value_length",
                                           "classifier.",
                                           "embedding_length_out",
                                           "expert_feed_forward_length",
                                           "expert_gating_func",
                                           "expert_group_count",
                                           "expert_group_used_count",
                                           "expert_shared_count",
                                           "expert_shared_feed_forward_length",
                                           "expert_used_count",
                                           "expert_weights_norm",
                                           "expert_weights_scale",
                                           "leading_dense_block_count",
                                           "mm.",
                                           "rope.scaling.finetuned",
                                           "tensor_data_layout",
                                           "vision.",
                                           "vocab_size"};
constexpr std::string_view kIdleAtZero[] = {"attention.clamp_kqv",
                                            "attention.max_alibi_bias",
                                            "attn_logit_softcapping",
                                            "embedding_scale",
                                            "expert_count",
                                            "final_logit_softcapping",
                                            "logit_scale",
                                            "nextn_predict_layers",
                                            "residual_scale",
                                            "rope.dimension_sections",
                                            "rope.scaling.alpha",
                                            "rope.scaling.yarn_log_multiplier",
                                            "use_parallel_residual"};
constexpr std::string_view kIdleAtOne[] = {"attention.rope_pattern", "rope.scaling.yarn_attn_factor",
                                           "rope.scaling.yarn_ext_factor", "rope.scaling.yarn_truncate"};

// The keys in the remaining lists come after `tokenizer.`.
constexpr std::string_view kTokenizerApplied[] = {
    "chat_template",      "ggml.add_bos_token",   "ggml.add_eos_token", "ggml.add_space_prefix",
    "ggml.eos_token_ids", "ggml.merges",          "ggml.model",         "ggml.pre",
    "ggml.scores",        "ggml.suppress_tokens", "ggml.token_type",    "ggml.tokens"};
/// With the tokenizers that Ingot has, these change no token in llama.cpp either.
constexpr std::string_view kTokenizerNotes[] = {
    "chat_template.",         "chat_templates",      "ggml.add_cls_token",     "ggml.add_mask_token",
    "ggml.add_padding_token", "ggml.add_sep_token",  "ggml.add_unknown_token", "ggml.added_tokens",
    "ggml.clean_spaces",      "ggml.normalizer.nfc", "ggml.token_type_count",  "huggingface.json"};
constexpr std::string_view kWordPieceApplied[] = {"ggml.normalizer.lowercase", "ggml.normalizer.strip_accents"};
constexpr std::string_view kTokenizerIdleAtZero[] = {"ggml.dna_auto_tags", "ggml.remove_extra_whitespaces"};

bool is_listed(std::string_view name, Names names) {
  return std::ranges::any_of(
      names, [&](std::string_view each) { return each.ends_with('.') ? name.starts_with(each) : name == each; });
}

bool is_all(const text::Metadata& metadata, std::string_view key, double idle) {
  return std::ranges::all_of(metadata.reals(key), [&](double value) { return value == idle; });
}

bool take_prefix(std::string_view& name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return false;
  name.remove_prefix(prefix.size());
  return true;
}

[[noreturn]] void refuse_unknown(std::string_view key) {
  unsupported(
      "the metadata {} is unknown, and may change what the model computes; if it is only a note, copy the file with "
      "`gguf-new-metadata --remove-metadata KEY`",
      display(key));
}

void require(bool is_supported, std::string_view key) {
  if (!is_supported) unsupported("the setting {} is not supported", display(key));
}

void check_architecture_key(const text::Metadata& metadata, const Architecture& architecture, std::string_view key,
                            std::string_view name, int64_t context) {
  require(!is_listed(name, architecture.refused_keys), key);
  if (is_listed(name, kApplied) || is_listed(name, architecture.own_keys) || is_listed(name, kRedundant)) return;
  if (is_listed(name, kIdleAtZero)) return require(is_all(metadata, key, 0), key);
  if (is_listed(name, kIdleAtOne)) return require(is_all(metadata, key, 1), key);
  // The pattern says which layers use the window, so it matters only if the window does.
  if (name == "attention.sliding_window_pattern") return;
  if (name != "attention.sliding_window") refuse_unknown(key);
  const int64_t window = metadata.integer(key);
  if (window > 0 && window < context)
    unsupported("the setting {} is not supported; with --context {} it makes no difference", key, window);
}

}  // namespace

void refuse_unknown_settings(const text::Metadata& metadata, const Architecture& architecture, int64_t context) {
  const std::string own_prefix = std::string(metadata.string("general.architecture")) + ".";
  for (const std::string_view key : metadata.keys()) {
    std::string_view name = key;
    if (take_prefix(name, own_prefix)) {
      check_architecture_key(metadata, architecture, key, name, context);
    } else if (take_prefix(name, "general.sampling.") ? !is_listed(name, kSamplingKeys)
                                                      : !is_listed(key, kNotes) && !key.starts_with("tokenizer.")) {
      refuse_unknown(key);
    }
  }
}

void refuse_unknown_tokenizer_settings(const text::Metadata& metadata) {
  const bool is_word_piece = metadata.string("tokenizer.ggml.model") == "bert";
  for (const std::string_view key : metadata.keys()) {
    std::string_view name = key;
    if (!take_prefix(name, "tokenizer.") || is_listed(name, kTokenizerApplied) || is_listed(name, kTokenizerNotes))
      continue;
    if (name == "ggml.metaspace.prepend_scheme") {  // llama.cpp heeds it only for BPE
      require(metadata.string("tokenizer.ggml.model") != "gpt2" || metadata.string(key) == "never", key);
      continue;
    }
    if (name.ends_with("_token_id")) continue;  // it only gives a token a name
    if (!is_listed(name, kWordPieceApplied) && !is_listed(name, kTokenizerIdleAtZero)) refuse_unknown(key);
    require((is_word_piece && is_listed(name, kWordPieceApplied)) || is_all(metadata, key, 0), key);
  }
}

}  // namespace ingot::gguf
