#pragma once

#include <mutex>
#include <set>
#include <string>

namespace ingot {

/// The files, folders and programs that must not outlive the process. Whoever holds the lock is not interrupted.
struct Unfinished {
  std::recursive_mutex lock;
  std::set<std::string> paths;
  std::set<int> children;

  void add(const std::string& path) {
    const std::lock_guard held(lock);
    paths.insert(path);
  }
  void remove(const std::string& path) {
    const std::lock_guard held(lock);
    paths.erase(path);
  }
  /// Whether `path` lies in one of the folders, at any depth.
  bool has_folder_of(std::string path) {
    const std::lock_guard held(lock);
    for (size_t end; (end = path.rfind('/')) != std::string::npos;) {
      if (paths.contains(path.erase(end))) return true;
    }
    return false;
  }
};

inline Unfinished& unfinished() {
  static auto* const all = new Unfinished;  // never destroyed, as a signal may come while the process ends
  return *all;
}

}  // namespace ingot
