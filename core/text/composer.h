#pragma once

#include <unordered_map>

#include "core/text/metadata.h"

namespace ingot::text {

/// Pairs of a code point and the next part of its canonical decomposition. Hangul has rules instead.
inline constexpr const char* kDecompositionsKey = "ingot.unicode.decompositions";
/// Pairs of a code point and its combining class, unless that is 0.
inline constexpr const char* kCombiningClassesKey = "ingot.unicode.combining_classes";
/// Rows of two code points and the one that they compose.
inline constexpr const char* kCompositionsKey = "ingot.unicode.compositions";

/// Unicode's Normalization Form C, for a vocabulary that asks for it.
class Composer {
 public:
  explicit Composer(const Metadata& vocabulary);

  /// Bytes that are not UTF-8 stay as they are.
  [[nodiscard]] std::string composed(std::string_view text) const;

 private:
  [[nodiscard]] uint32_t class_of(char32_t code) const;
  /// 0 if the two do not compose.
  [[nodiscard]] char32_t joined(char32_t first, char32_t second) const;
  [[nodiscard]] std::string recomposed(std::u32string parts) const;

  std::unordered_map<char32_t, std::u32string> decompositions_;
  std::unordered_map<char32_t, uint32_t> classes_;
  std::map<std::pair<char32_t, char32_t>, char32_t> compositions_;
};

}  // namespace ingot::text
