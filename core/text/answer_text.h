#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ingot::text {

/// Collects an answer's bytes, and lets through what is sure to stay: whole characters that start no stop string.
class AnswerText {
 public:
  explicit AnswerText(std::span<const std::string> stops) : stops_(stops) {}

  /// Each returns the text that is new.
  std::string add(std::string_view bytes);
  std::string finish() { return release(held_.size()); }

  [[nodiscard]] bool is_stopped() const { return is_stopped_; }
  /// All that has been let through.
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string release(size_t count);

  std::span<const std::string> stops_;
  std::string text_, held_, partial_character_;
  bool is_stopped_ = false;
};

}  // namespace ingot::text
