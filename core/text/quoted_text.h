#pragma once

#include <string>

namespace ingot::text {

/// A prompt that knows which of its bytes are quoted from a message. Those never spell a control token.
struct QuotedText {
  std::string bytes;
  /// As long as `bytes`: 1 for each that is quoted, else 0.
  std::string quoted;
};

}  // namespace ingot::text
