#include "frontends/gguf/architecture.h"

#include <string>

#include "core/support/fail.h"
#include "core/support/text.h"

// The name in GGUF files, and the function in architectures/ that describes it.
#define INGOT_FOR_EACH_ARCHITECTURE(ROW) \
  ROW("bert", bert)                      \
  ROW("gemma2", gemma2)                  \
  ROW("gemma3", gemma3)                  \
  ROW("gemma4", gemma4)                  \
  ROW("gpt-oss", gpt_oss)                \
  ROW("gpt2", gpt2)                      \
  ROW("granite", granite)                \
  ROW("lfm2", lfm2)                      \
  ROW("llama", llama)                    \
  ROW("mistral3", mistral3)              \
  ROW("modern-bert", modern_bert)        \
  ROW("nomic-bert", nomic_bert)          \
  ROW("phi3", phi3)                      \
  ROW("qwen2", qwen2)                    \
  ROW("qwen3", qwen3)                    \
  ROW("qwen35", qwen35)                  \
  ROW("qwen3moe", qwen3moe)              \
  ROW("smollm3", smollm3)

namespace ingot::gguf {

#define INGOT_DECLARE(name, describe) Architecture describe();
INGOT_FOR_EACH_ARCHITECTURE(INGOT_DECLARE)

Architecture architecture_named(std::string_view name) {
#define INGOT_ENTRY(known, describe) {known, describe},
  constexpr std::pair<std::string_view, Architecture (*)()> kKnown[] = {INGOT_FOR_EACH_ARCHITECTURE(INGOT_ENTRY)};
  std::vector<std::string> names;
  for (const auto& [known, describe] : kKnown) {
    if (known == name) return describe();
    names.emplace_back(known);
  }
  unsupported("the architecture {} is not supported; {} are", display(name), join(names));
}

}  // namespace ingot::gguf
