#include "frontends/gguf/tokenizer_json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/support/fail.h"
#include "core/support/text.h"
#include "core/text/metadata.h"

namespace ingot::gguf {
namespace {

using nlohmann::json;
using Ids = std::map<std::string, int64_t>;

/// GGUF's token types.
constexpr double kNormal = 1, kControl = 3, kUserDefined = 4, kUnused = 5, kByte = 6;

/// The steps of a part such as the normalizer, with sequences flattened.
std::vector<json> steps_of(const json& part, const char* list) {
  if (part.is_null()) return {};
  if (part.at("type") != "Sequence") return {part};
  std::vector<json> steps;
  for (const json& each : part.at(list)) std::ranges::move(steps_of(each, list), std::back_inserter(steps));
  return steps;
}

[[noreturn]] void refuse_step(const char* part, const json& step) {
  unsupported("the {} {} is not supported", part, display(step.dump()));
}

/// The name of the pre-tokenizer that cuts text as these steps do.
std::string byte_level_name(const std::vector<json>& steps) {
  std::string cuts;
  for (const json& step : steps) {
    if (step.at("type") == "ByteLevel" && !step.value("add_prefix_space", false)) {
      if (step.value("use_regex", true)) cuts += "words;";
    } else if (step.at("type") == "Digits" && step.value("individual_digits", false)) {
      cuts += "digits;";
    } else if (step.at("type") == "Split" && step.at("pattern").contains("Regex") &&
               step.at("behavior") == (step.value("invert", false) ? "Removed" : "Isolated")) {
      cuts += step.at("pattern").at("Regex").get<std::string>() + ";";
    } else {
      refuse_step("pre-tokenizer", step);
    }
  }
  const std::string contraction = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
  const std::string spaces = R"(|\s*[\r\n]+|\s+(?!\S)|\s+;)";
  const std::string lead = R"([^\r\n\p{L}\p{N}]?)";
  const std::string signs = R"(| ?[^\s\p{L}\p{N}]+[\r\n]*)";
  const auto cased = [&](const std::string& ending, const char* digits) {
    const std::string upper = R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])";
    const std::string lower = R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])";
    return lead + upper + "*" + lower + "+" + ending + "|" + lead + upper + "+" + lower + "*" + ending + digits +
           R"(| ?[^\s\p{L}\p{N}]+[\r\n/]*)" + spaces;
  };
  const std::map<std::string, const char*> known{
      {"words;", "gpt-2"},
      {"digits;words;", "smollm"},
      {contraction + "|" + lead + R"(\p{L}+|\p{N}{1,3})" + signs + spaces, "dbrx"},
      {contraction + "|" + lead + R"(\p{L}+|\p{N})" + signs + spaces, "qwen2"},
      {contraction + "|" + lead + R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)" + spaces, "qwen35"},
      {cased(contraction + "?", R"(|\p{N}{1,3})"), "gpt-4o"},
      {cased("", R"(|\p{N})"), "tekken"}};
  if (!known.contains(cuts)) unsupported("the pre-tokenizer's expression {} is not supported", display(cuts));
  return known.at(cuts);
}

/// For SentencePiece's spelling, in which a space is a character of its own.
void add_space_rules(const std::vector<json>& normalizers, const std::vector<json>& cuts, MetadataWriter& metadata) {
  std::string prefix = "never";
  for (const json& step : normalizers) {
    if (step.at("type") == "Prepend" && step.at("prepend") == "▁") {
      prefix = "always";
    } else if (step.at("type") != "Replace" || step.at("pattern").value("String", "") != " " ||
               step.at("content") != "▁") {
      refuse_step("normalizer", step);
    }
  }
  for (const json& step : cuts) {
    // Spaces have been replaced by then, so to split at them does nothing.
    if (step.at("type") == "Split" && step.at("pattern").value("String", "") == " " && !normalizers.empty()) continue;
    if (step.at("type") != "Metaspace" || step.value("split", true)) refuse_step("pre-tokenizer", step);
    prefix = step.value("prepend_scheme", "always");
    if (prefix == "first") metadata.add(text::kFirstSpaceKey, 1);
  }
  metadata.add("tokenizer.ggml.add_space_prefix", prefix != "never" ? 1 : 0);
}

std::vector<std::pair<std::string, std::string>> merges_of(const json& model) {
  std::vector<std::pair<std::string, std::string>> merges;
  for (const json& merge : model.at("merges")) {
    if (merge.is_array()) {
      merges.emplace_back(merge.at(0), merge.at(1));
      continue;
    }
    const std::string both = merge;
    const size_t space = both.find(' ', 1);
    if (space == std::string::npos) invalid("the merge {} is not two tokens", display(both));
    merges.emplace_back(both.substr(0, space), both.substr(space + 1));
  }
  return merges;
}

Ids add_tokens(const json& tokenizer, bool may_strip, MetadataWriter& metadata) {
  Ids ids = tokenizer.at("model").at("vocab");
  const bool has_bytes = tokenizer.at("model").value("byte_fallback", false);
  std::map<std::string, double> added;
  for (const json& token : tokenizer.value("added_tokens", json::array())) {
    const std::string content = token.at("content");
    if (token.value("lstrip", false) || token.value("single_word", false) ||
        (token.value("rstrip", false) && !may_strip))
      unsupported("the token {} strips spaces or needs word boundaries, which is not supported", display(content));
    ids[content] = token.at("id");
    added[content] = token.value("special", false) ? kControl : kUserDefined;
  }
  if (ids.empty()) invalid("it has no tokens");
  constexpr int64_t kMostTokens = 1 << 22;
  std::vector<std::string> texts;
  std::vector<double> types;
  for (const auto& [text, id] : ids) {
    if (id < 0 || id >= kMostTokens) invalid("the token {} has the id {}", display(text), id);
    texts.resize(std::max<size_t>(texts.size(), id + 1));
    types.resize(texts.size(), kUnused);
    texts[id] = text;
    types[id] = added.contains(text)                                       ? added[text]
                : has_bytes && text.size() == 6 && text.starts_with("<0x") ? kByte
                                                                           : kNormal;
  }
  metadata.add("tokenizer.ggml.tokens", texts);
  metadata.add("tokenizer.ggml.token_type", types);
  return ids;
}

void add_framing(const json& tokenizer, MetadataWriter& metadata) {
  bool starts = false;
  bool ends = false;
  for (const json& step : steps_of(tokenizer.value("post_processor", json()), "processors")) {
    if (step.at("type") == "ByteLevel") continue;
    if (step.at("type") != "TemplateProcessing" || step.at("single").empty())
      refuse_step("post-processor", step.at("type"));
    starts = step.at("single").front().contains("SpecialToken");
    ends = step.at("single").back().contains("SpecialToken");
    if (std::ssize(step.at("single")) != 1 + (starts ? 1 : 0) + (ends ? 1 : 0))
      refuse_step("post-processor", step.at("single"));
  }
  metadata.add("tokenizer.ggml.add_bos_token", starts ? 1 : 0);
  metadata.add("tokenizer.ggml.add_eos_token", ends ? 1 : 0);
}

}  // namespace

Ids add_tokenizer(const json& tokenizer, bool may_strip, MetadataWriter& metadata) {
  const json& model = tokenizer.at("model");
  const auto has_text = [&](const char* key) {
    return model.contains(key) && model.at(key).is_string() && !model.at(key).get_ref<const std::string&>().empty();
  };
  if (model.value("type", "BPE") != "BPE" || !model.contains("merges") || has_text("continuing_subword_prefix") ||
      has_text("end_of_word_suffix"))
    unsupported("only BPE without affixes is supported");
  Ids ids = add_tokens(tokenizer, may_strip, metadata);
  add_framing(tokenizer, metadata);
  const std::vector<json> normalizers = steps_of(tokenizer.value("normalizer", json()), "normalizers");
  const std::vector<json> cuts = steps_of(tokenizer.value("pre_tokenizer", json()), "pretokenizers");
  if (std::ranges::none_of(cuts, [](const json& step) { return step.at("type") == "ByteLevel"; })) {
    add_space_rules(normalizers, cuts, metadata);
    // Such merges were made from SentencePiece's scores, in their order.
    std::vector<double> scores(std::ranges::max_element(ids, {}, &Ids::value_type::second)->second + 1, -1e9);
    double rank = 0;
    for (const auto& [left, right] : merges_of(model)) {
      if (const auto joined = ids.find(left + right); joined != ids.end())
        scores[joined->second] = std::max(scores[joined->second], --rank);
    }
    metadata.add("tokenizer.ggml.model", "llama");
    metadata.add("tokenizer.ggml.scores", scores);
    return ids;
  }
  for (const json& step : normalizers) {
    if (step.at("type") != "NFC") refuse_step("normalizer", step);
  }
  if (!normalizers.empty()) metadata.add(text::kComposesKey, 1);
  std::vector<std::string> merges;
  for (const auto& [left, right] : merges_of(model)) merges.push_back(left + " " + right);
  metadata.add("tokenizer.ggml.model", "gpt2");
  metadata.add("tokenizer.ggml.pre", byte_level_name(cuts));
  metadata.add("tokenizer.ggml.merges", merges);
  metadata.add(text::kWholeWordsKey, model.value("ignore_merges", false) ? 1 : 0);
  return ids;
}

}  // namespace ingot::gguf
