#include "core/text/chat.h"

#include "core/base/error.h"

namespace ingot::text {

ChatFormat::ChatFormat(const Tokenizer& tokenizer) {
  const std::string_view source = tokenizer.metadata().string("tokenizer.chat_template", "");
  const auto has = [&](std::string_view marker) { return source.find(marker) != std::string_view::npos; };
  const auto roles_between = [&](const std::string& before, const std::string& after, const std::string& end) {
    system_ = before + "system" + after;
    user_ = before + "user" + after;
    assistant_ = before + "assistant" + after;
    end_ = answer_end_ = end;
  };
  const std::string end_marker(tokenizer.end_marker());
  if (has("<|im_sep|>")) {
    roles_between("<|im_start|>", "<|im_sep|>", "<|im_end|>");
  } else if (has("<|im_start|>")) {
    roles_between("<|im_start|>", "\n", "<|im_end|>\n");
  } else if (has("<|start_header_id|>")) {
    roles_between("<|start_header_id|>", "<|end_header_id|>\n\n", "<|eot_id|>");
  } else if (has("<start_of_turn>")) {
    roles_between("<start_of_turn>", "\n", "<end_of_turn>\n");
    system_.clear();
    assistant_ = "<start_of_turn>model\n";
  } else if (has("<|assistant|>")) {
    const std::string newline = has("<|end|>") && !has("<|assistant|>\n") && !has("<|assistant|>\\n") ? "" : "\n";
    roles_between("<|", "|>" + newline, (has("<|end|>") ? "<|end|>" : end_marker) + newline);
  } else if (has("[INST]")) {
    const std::string space = has("[INST] ") ? " " : "";
    user_ = "[INST]" + space;
    end_ = (has(" [/INST]") ? " " : "") + std::string("[/INST]");
    answer_end_ = end_marker;
  } else if (source.empty()) {
    throw Error(Status::invalid, "--chat: the model has no chat template");
  } else {
    throw Error(Status::unsupported,
                "--chat: the model's template is none of ChatML, Llama 3, Gemma, Phi, Zephyr and Mistral; write its "
                "markers in --prompt");
  }
}

std::string ChatFormat::first_turn(const std::string& system, const std::string& question) const {
  const std::string opening = system.empty()    ? user_
                              : system_.empty() ? user_ + system + "\n\n"
                                                : system_ + system + end_ + user_;
  return opening + question + end_ + assistant_;
}

std::string ChatFormat::next_turn(const std::string& question) const { return answer_end_ + first_turn("", question); }

}  // namespace ingot::text
