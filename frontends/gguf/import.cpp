#include "frontends/gguf/import.h"

#include "core/support/fail.h"
#include "core/text/sampling.h"
#include "frontends/gguf/network.h"
#include "frontends/gguf/settings.h"
#include "frontends/gguf/vocabulary.h"

namespace ingot::gguf {
namespace {

std::shared_ptr<const std::string> vocabulary_of(Network& net) {
  const std::string_view model = net.metadata().string("tokenizer.ggml.model", "none");
  if (model == "none" || model == "no_vocab") return nullptr;
  if (model == "gpt2" && !net.metadata().has("tokenizer.ggml.pre")) {
    net.warn({"no-pre-tokenizer", "the file does not name its pre-tokenizer, so the model takes token ids and no text",
              "convert it again, or set tokenizer.ggml.pre"});
    return nullptr;
  }
  const text::Sampling refuses_what_it_cannot_do(net.metadata(), {});
  text::Metadata::Lists limits{{text::kContextKey, {static_cast<uint32_t>(net.context())}}};
  if (const std::optional<int64_t> most = net.most_rewind()) limits[text::kRewindKey] = {static_cast<uint32_t>(*most)};
  return std::make_shared<std::string>(make_vocabulary(net.metadata(), limits));
}

}  // namespace

Imported import_file(const std::string& path, const ImportOptions& options) {
  const File file(path);
  return in_context(path, [&] {
    const Architecture architecture = architecture_named(file.metadata().string("general.architecture"));
    if (file.weights().empty()) invalid("it holds no tensors; a vocabulary alone serves only `ingot tokenize`");
    Imported imported;
    Network net(file, architecture, options, imported);
    refuse_unknown_settings(file.metadata(), architecture, net.context());
    architecture.assemble(net);
    const auto vocabulary = vocabulary_of(net);
    imported.module = net.finish();
    imported.module.vocabulary = vocabulary;
    for (const char* key :
         {"general.architecture", "tokenizer.ggml.model", "tokenizer.ggml.pre", "tokenizer.chat_template"}) {
      if (file.metadata().has(key)) imported.metadata.emplace_back(key, file.metadata().string(key));
    }
    imported.files = file.other_shards();
    return imported;
  });
}

Bindings read_weights(const std::string& path) {
  const File file(path);
  Bindings bindings;
  for (const auto& [name, weight] : file.weights()) bindings[name] = weight.decoded();
  return bindings;
}

std::string read_vocabulary(const std::string& path) {
  const MappedFile file(path);
  return in_context(path, [&] { return make_vocabulary(text::Metadata(file.bytes())); });
}

}  // namespace ingot::gguf
