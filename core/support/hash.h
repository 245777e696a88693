#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace ingot {

/// A stable 128-bit hash.
class Hasher {
 public:
  Hasher();

  /// One item of a sequence: "ab", "c" differs from "a", "bc".
  Hasher& add(std::string_view bytes);
  /// More of a stream, wherever that is cut.
  Hasher& append(std::string_view bytes);

  [[nodiscard]] std::string hex() const;
  [[nodiscard]] uint64_t low_bits() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ingot
