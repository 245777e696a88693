#pragma once

#include <memory>
#include <string>
#include <string_view>

struct XXH3_state_s;

namespace ingot {

/// A stable 128-bit hash of a sequence of byte strings.
class Hasher {
 public:
  Hasher();
  Hasher& add(std::string_view bytes);
  [[nodiscard]] std::string hex() const;

 private:
  std::shared_ptr<XXH3_state_s> state_;
};

}  // namespace ingot
