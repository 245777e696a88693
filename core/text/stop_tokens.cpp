#include "core/text/stop_tokens.h"

namespace ingot::text {

std::vector<int64_t> stop_tokens(const Metadata& vocabulary, int64_t end,
                                 const std::function<int64_t(std::string_view)>& find) {
  std::vector<int64_t> stops;
  const auto add_named = [&](const std::string& name, std::initializer_list<std::string_view> spellings) {
    int64_t id = vocabulary.integer("tokenizer.ggml." + name + "_token_id", -1);
    for (const std::string_view spelling : spellings) id = id < 0 ? find(spelling) : id;
    stops.push_back(id);
  };
  add_named("eot", {});
  add_named("eom", {});
  add_named("fim_pad", {"<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"});
  add_named("fim_rep", {"<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"});
  add_named("fim_sep", {"<|file_sep|>", "<|plamo:file_separator|>"});

  // Many files name only one of the tokens that end a turn.
  for (const char* spelling : {"</s>",
                               "<EOT>",
                               "_<EOT>",
                               "<eos>",
                               "<end_of_turn>",
                               "<end_of_utterance>",
                               "<turn|>",
                               "<|call|>",
                               "<|calls|>",
                               "<|end|>",
                               "<|end_of_text|>",
                               "<|endoftext|>",
                               "<|eom_id|>",
                               "<|eot|>",
                               "<|eot_id|>",
                               "<|flush|>",
                               "<|ifm|im_end|>",
                               "<|im_end|>",
                               "<|return|>",
                               "<|tool_response>",
                               "<｜end▁of▁sentence｜>",
                               "[EOS]",
                               "[EOT]",
                               "[e~["}) {
    stops.push_back(find(spelling));
  }
  const auto has = [&](std::string_view spelling) { return find(spelling) >= 0; };
  // In the Harmony format this ends a part of an answer; and to some vocabularies the other is plain HTML.
  if ((has("<|call|>") || has("<|calls|>")) && (has("<|return|>") || has("<|flush|>")))
    std::erase(stops, find("<|end|>"));
  if (has("<|tool_response>") || has("<|plamo:eos|>") || has("<rfl:parameter name=\"")) std::erase(stops, find("</s>"));

  stops.push_back(end);
  for (const int64_t id : vocabulary.integers("tokenizer.ggml.eos_token_ids")) stops.push_back(id);
  return stops;
}

}  // namespace ingot::text
