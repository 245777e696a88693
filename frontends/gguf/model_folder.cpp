#include "frontends/gguf/model_folder.h"

#include <nlohmann/json.hpp>

#include "core/base/file.h"
#include "core/ops/state.h"
#include "core/support/fail.h"
#include "frontends/gguf/tokenizer_json.h"
#include "frontends/gguf/vocabulary.h"

namespace ingot::gguf {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

/// Calls `use` with the file's JSON, or with an empty object if there is no such file.
template <class Use>
auto with_json(const fs::path& path, Use use) {
  return in_context(path, [&] {
    try {
      return use(exists(path) ? json::parse(MappedFile(path).bytes()) : json::object());
    } catch (const json::exception& error) {
      invalid("{}", error.what());
    }
  });
}

void add_markers_and_template(const json& config, const std::map<std::string, int64_t>& ids, bool has_template,
                              MetadataWriter& metadata) {
  for (const auto& [ours, theirs] :
       {std::pair{"bos", "bos_token"}, {"eos", "eos_token"}, {"unknown", "unk_token"}, {"padding", "pad_token"}}) {
    const json token = config.value(theirs, json());
    const std::string text = token.is_object() ? token.value("content", "")
                             : token.is_null() ? ""
                                               : token.get<std::string>();
    if (ids.contains(text))
      metadata.add(fmt::format("tokenizer.ggml.{}_token_id", ours), static_cast<double>(ids.at(text)));
  }
  const json chat = has_template ? json() : config.value("chat_template", json());
  if (chat.is_string()) metadata.add("tokenizer.chat_template", chat.get<std::string>());
  for (const json& each : chat.is_array() ? chat : json::array()) {
    if (each.at("name") == "default") metadata.add("tokenizer.chat_template", each.at("template").get<std::string>());
  }
}

void add_generation(const json& config, MetadataWriter& metadata) {
  if (const json ends = config.value("eos_token_id", json()); !ends.is_null())
    metadata.add("tokenizer.ggml.eos_token_ids",
                 ends.is_array() ? ends.get<std::vector<double>>() : std::vector{ends.get<double>()});
  const auto add = [&](const char* ours, const char* theirs) {
    if (config.value(theirs, json()).is_number())
      metadata.add(std::string("general.sampling.") + ours, config.at(theirs).get<double>());
  };
  add("penalty_repeat", "repetition_penalty");
  if (config.value("do_sample", json()) != true) return;
  metadata.add("general.sampling.temp",
               config.value("temperature", json()).is_number() ? config.at("temperature").get<double>() : 1);
  for (const char* name : {"top_k", "top_p", "min_p"}) add(name, name);
}

/// As Python reads a text file, whose line ends all become "\n".
std::string template_text(const fs::path& path) {
  std::string text(MappedFile(path).bytes());
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  for (size_t at = 0; (at = text.find("\r\n", at)) != std::string::npos;) text.erase(at, 1);
  return text;
}

}  // namespace

ModelFolder::ModelFolder(const std::string& model_path) : folder_(fs::path(model_path).parent_path()) {
  if (!has_tokenizer() && fs::absolute(model_path).parent_path().filename() == "onnx")
    folder_ = (folder_ / "..").lexically_normal();
}

std::vector<std::string> ModelFolder::files() const {
  std::vector<std::string> paths;
  for (const char* name : {"tokenizer.json", "tokenizer_config.json", "chat_template.jinja", "config.json",
                           "generation_config.json", "genai_config.json"}) {
    if (exists(folder_ / name)) paths.push_back(folder_ / name);
  }
  return paths;
}

std::optional<int64_t> ModelFolder::stated_context() const {
  constexpr int64_t kMostContext = 1 << 24;
  int64_t context = with_json(folder_ / "genai_config.json", [](const json& config) {
    return config.value("/model/context_length"_json_pointer, int64_t{0});
  });
  with_json(folder_ / "config.json", [&](const json& config) {
    for (const char* key : {"/max_position_embeddings", "/n_positions", "/text_config/max_position_embeddings"})
      context = context > 0 ? context : config.value(json::json_pointer(key), int64_t{0});
  });
  return context > 0 ? std::optional(std::min(context, kMostContext)) : std::nullopt;
}

int64_t ModelFolder::trained_context() const { return stated_context().value_or(kPlannedTokens); }

std::string ModelFolder::vocabulary(std::optional<int64_t> context) const {
  if (!has_tokenizer()) invalid("{} is missing; text needs it beside the model", (folder_ / "tokenizer.json").string());
  MetadataWriter metadata;
  const std::string architecture =
      with_json(folder_ / "config.json", [](const json& config) { return config.value("model_type", ""); });
  metadata.add("general.architecture", architecture);
  const auto ids = with_json(folder_ / "tokenizer.json",
                             [&](const json& all) { return add_tokenizer(all, architecture == "phi3", metadata); });
  const bool has_template = exists(folder_ / "chat_template.jinja");
  if (has_template) metadata.add("tokenizer.chat_template", template_text(folder_ / "chat_template.jinja"));
  with_json(folder_ / "tokenizer_config.json",
            [&](const json& config) { add_markers_and_template(config, ids, has_template, metadata); });
  with_json(folder_ / (exists(folder_ / "generation_config.json") ? "generation_config.json" : "config.json"),
            [&](const json& config) { add_generation(config, metadata); });
  if (context) metadata.add(text::kContextKey, static_cast<double>(*context));
  const std::string file = metadata.file();
  return make_vocabulary(text::Metadata(file));
}

}  // namespace ingot::gguf
