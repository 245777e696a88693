#include "backends/native/object_cache.h"

#include <optional>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/support/hash.h"

namespace ingot::native {
namespace {

constexpr size_t kSealBytes = 32;

/// An entry is the object, and then this.
std::string seal_of(const std::string& key, std::string_view object) { return Hasher().add(key).add(object).hex(); }

}  // namespace

ObjectCache::ObjectCache() {
  for (const auto& [variable, below] :
       {std::pair{"INGOT_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "ingot"}, {"HOME", ".cache/ingot"}}) {
    const char* value = std::getenv(variable);
    if (folder_.empty() && value != nullptr && *value != '\0') folder_ = std::filesystem::path(value) / below;
  }
}

bool ObjectCache::fetch(const std::string& key, const std::string& object) const {
  if (folder_.empty()) return false;
  std::optional<CopiedFile> entry;
  try {
    entry.emplace(folder_ / (key + ".o"));
  } catch (const Error&) {
    return false;
  }
  const std::string_view bytes = entry->bytes();
  const std::string_view content = bytes.substr(0, bytes.size() - std::min(kSealBytes, bytes.size()));
  if (bytes.substr(content.size()) != seal_of(key, content)) return false;
  write_file(object, content);
  return true;
}

void ObjectCache::store(const std::string& key, const std::string& object) const {
  if (folder_.empty()) return;
  const CopiedFile content(object);
  try {
    make_folders(folder_);
    write_file(folder_ / (key + ".o"), std::string(content.bytes()) + seal_of(key, content.bytes()));
  } catch (const Error&) {
    // A cache that is full or read-only is no reason to fail a build.
  }
}

}  // namespace ingot::native
