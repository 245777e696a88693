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

compiler::Entries<std::string> chief_metadata(const File& file) {
  compiler::Entries<std::string> entries;
  for (const char* key :
       {"general.architecture", "tokenizer.ggml.model", "tokenizer.ggml.pre", "tokenizer.chat_template"}) {
    if (file.metadata().has(key)) entries.emplace_back(key, file.metadata().string(key));
  }
  return entries;
}

/// A file holds no graph, so without its architecture there are only its tensors to show.
compiler::Outline outline_of_tensors(const File& file) {
  compiler::Outline outline;
  outline.declared.metadata = chief_metadata(file);
  for (const auto& [name, weight] : file.weights()) {
    const std::string type = (weight.format ? info(*weight.format).name : "f32") + to_text(weight.shape);
    const Ints earlier = outline.nodes.empty() ? Ints() : outline.nodes.back().writes;
    outline.nodes.push_back({name, "tensor", earlier, {outline.add({})}});
    outline.nodes.back().reads.push_back(outline.add({name, type, true, weight.decoded()}));
  }
  return outline;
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
    imported.metadata = chief_metadata(file);
    imported.files = file.other_shards();
    return imported;
  });
}

compiler::Outline outline_file(const std::string& path, const ImportOptions& options) try {
  return compiler::outline_of(import_file(path, options).module);
} catch (const Error& error) {
  if (error.status() != Status::unsupported) throw;
  return outline_of_tensors(File(path));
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
