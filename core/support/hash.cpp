#include "core/support/hash.h"

#include <fmt/format.h>

#define XXH_INLINE_ALL  // what runs tapes links no library
#include <xxhash.h>

namespace ingot {

struct Hasher::State : XXH3_state_t {};

Hasher::Hasher() : state_(std::make_shared<State>()) { XXH3_128bits_reset(state_.get()); }

Hasher& Hasher::add(std::string_view bytes) {
  const uint64_t size = bytes.size();
  return append({reinterpret_cast<const char*>(&size), sizeof size}).append(bytes);
}

Hasher& Hasher::append(std::string_view bytes) {
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

std::string Hasher::hex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

uint64_t Hasher::low_bits() const { return XXH3_128bits_digest(state_.get()).low64; }

}  // namespace ingot
