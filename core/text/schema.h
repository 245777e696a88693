#pragma once

#include "core/text/grammar.h"

namespace ingot::text {

/// A JSON Schema, as a grammar of which every text is valid under it. It refuses a keyword that it cannot keep to.
class Schema {
 public:
  explicit Schema(std::string_view source);
  Schema(const Schema&) = delete;
  Schema& operator=(const Schema&) = delete;

  [[nodiscard]] Reading start() const { return {grammar_, start_}; }

 private:
  Grammar grammar_;
  Grammar::Symbol start_;
};

}  // namespace ingot::text
