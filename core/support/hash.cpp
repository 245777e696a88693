#include "core/support/hash.h"

#include <fmt/core.h>
#include <xxhash.h>

namespace ingot {

Hasher::Hasher() : state_(XXH3_createState(), XXH3_freeState) { XXH3_128bits_reset(state_.get()); }

Hasher& Hasher::add(std::string_view bytes) {
  const uint64_t size = bytes.size();  // so that "ab", "c" differs from "a", "bc"
  XXH3_128bits_update(state_.get(), &size, sizeof size);
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

std::string Hasher::hex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace ingot
