#pragma once

#include <filesystem>
#include <string>

namespace ingot::native {

/// Object files that outlive a build. An entry comes in by a rename and goes out as a checked copy, so builds may share
/// the cache, and whatever happens to it costs only time.
class ObjectCache {
 public:
  /// In $INGOT_CACHE_DIR, or the user's usual place.
  ObjectCache();

  /// Writes `object`, unless the entry is missing or damaged.
  [[nodiscard]] bool fetch(const std::string& key, const std::string& object) const;
  void store(const std::string& key, const std::string& object) const;

 private:
  /// Empty if there is no place for it.
  std::filesystem::path folder_;
};

}  // namespace ingot::native
