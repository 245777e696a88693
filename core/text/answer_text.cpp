#include "core/text/answer_text.h"

#include "core/text/unicode.h"

namespace ingot::text {

std::string AnswerText::add(std::string_view bytes) {
  held_ += take_whole_characters(partial_character_.append(bytes));
  size_t stop_at = std::string::npos;
  size_t sure = held_.size();
  for (const std::string& stop : stops_) {
    stop_at = std::min(stop_at, held_.find(stop));
    for (size_t at = 0; at < sure; ++at) {
      if (stop.starts_with(std::string_view(held_).substr(at))) sure = at;
    }
  }
  if (stop_at == std::string::npos) return release(sure);
  is_stopped_ = true;
  held_.resize(stop_at);
  return finish();
}

std::string AnswerText::release(size_t count) {
  std::string released = held_.substr(0, count);
  held_.erase(0, count);
  text_ += released;
  return released;
}

}  // namespace ingot::text
