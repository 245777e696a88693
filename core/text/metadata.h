// GGUF's header and its typed key-value pairs. Like all of core/text, it is also built into users' executables.
#pragma once

#include <cstring>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::text {

/// What a compile adds to a vocabulary: how many tokens the model can hold, and if there is such a limit, how far
/// before the end of its text a run may start.
inline constexpr const char* kContextKey = "ingot.context";
inline constexpr const char* kRewindKey = "ingot.most_rewind";
/// What only a tokenizer.json says: that a word in the vocabulary is taken whole, that only the text's very start
/// gets a space before it, and that text is normalized to NFC.
inline constexpr const char* kWholeWordsKey = "ingot.whole_words";
inline constexpr const char* kFirstSpaceKey = "ingot.first_space";
inline constexpr const char* kComposesKey = "ingot.composes";

/// Takes little-endian values off the front of some bytes, and refuses to pass their end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(uint64_t count, uint64_t each = 1);
  std::string_view string() { return take(number<uint64_t>()); }
  template <class T>
  T number() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

/// Borrows the bytes that it is read from. A value of the wrong kind is refused by its key.
class Metadata {
 public:
  explicit Metadata(std::string_view file);

  [[nodiscard]] bool has(std::string_view key) const { return entries_.contains(key); }
  [[nodiscard]] std::vector<std::string_view> keys() const;
  /// Without a fallback, a missing key is refused. Booleans are integers.
  [[nodiscard]] double real(std::string_view key, std::optional<double> fallback = {}) const;
  [[nodiscard]] int64_t integer(std::string_view key, std::optional<int64_t> fallback = {}) const;
  [[nodiscard]] std::string_view string(std::string_view key, std::optional<std::string_view> fallback = {}) const;
  /// A missing key is an empty list, and a single value a list of one.
  [[nodiscard]] std::vector<double> reals(std::string_view key) const;
  [[nodiscard]] std::vector<int64_t> integers(std::string_view key) const;
  [[nodiscard]] std::vector<std::string_view> strings(std::string_view key) const;

  [[nodiscard]] uint64_t tensor_count() const { return tensor_count_; }
  /// What follows the last pair.
  [[nodiscard]] std::string_view rest() const { return rest_; }

  using Lists = std::map<std::string, std::vector<uint32_t>>;
  /// A GGUF file without tensors: the pairs whose keys start with one of `prefixes`, and then `added`.
  [[nodiscard]] std::string excerpt(std::span<const std::string_view> prefixes, const Lists& added) const;

 private:
  struct Entry {
    uint32_t type;  // of the elements, for a list
    uint64_t count;
    std::string_view values, whole;
  };

  std::map<std::string_view, Entry> entries_;
  uint64_t tensor_count_ = 0;
  std::string_view rest_;
};

}  // namespace ingot::text
