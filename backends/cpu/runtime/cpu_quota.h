// The CPU time that control groups allow this process, as `docker --cpus` and Kubernetes set it.
// It uses the C library alone, because it is linked into C programs.
#pragma once

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace ingot::cpu {

class CpuQuota {
 public:
  /// Reads `self`/cgroup and `self`/mountinfo, and then the group of the process and each above it.
  explicit CpuQuota(const char* self = "/proc/self") : self_(self) {
    for_each_line(self_, "cgroup", [&](char* line) {
      strsep(&line, ":");
      const char* controllers = strsep(&line, ":");
      if (line != nullptr && (*controllers == '\0' || lists_cpu(controllers))) read_group(line, *controllers == '\0');
    });
  }

  /// Rounded up; INT_MAX without a quota.
  [[nodiscard]] int cores() const { return cores_; }

 private:
  template <class Visit>
  static void for_each_line(const char* folder, const char* name, Visit visit) {
    char path[PATH_MAX];
    if (std::snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX) return;
    std::FILE* file = std::fopen(path, "re");
    if (file == nullptr) return;
    char* line = nullptr;
    for (std::size_t room = 0; getline(&line, &room, file) > 0;) {
      line[std::strcspn(line, "\n")] = '\0';
      visit(line);
    }
    std::free(line);
    std::fclose(file);
  }

  /// In a list with commas, where `cpuset` does not count.
  static bool lists_cpu(const char* list) {
    for (const char* at = list; (at = std::strstr(at, "cpu")) != nullptr; at += 3) {
      if ((at == list || at[-1] == ',') && (at[3] == '\0' || at[3] == ',')) return true;
    }
    return false;
  }

  /// mountinfo writes spaces and backslashes in octal.
  static void unescape(char* text) {
    for (; (text = std::strchr(text, '\\')) != nullptr && std::strlen(text) >= 4; ++text) {
      *text = static_cast<char>((text[1] - '0') * 64 + (text[2] - '0') * 8 + (text[3] - '0'));
      std::memmove(text + 1, text + 4, std::strlen(text + 4) + 1);
    }
  }

  void read_group(const char* group, bool is_version_2) {
    for_each_line(self_, "mountinfo", [&](char* line) {
      // ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS... - TYPE SOURCE CONTROLLERS
      const char* type = std::strstr(line, is_version_2 ? " - cgroup2 " : " - cgroup ");
      if (type == nullptr || (!is_version_2 && !lists_cpu(std::strrchr(type, ' ') + 1))) return;
      for (int field = 0; field < 3; ++field) strsep(&line, " ");
      char* root = strsep(&line, " ");
      char* mount_point = strsep(&line, " ");
      if (mount_point == nullptr) return;
      unescape(root);
      unescape(mount_point);
      // A container may see only its own part of the tree.
      const std::size_t hidden = std::strcmp(root, "/") == 0 ? 0 : std::strlen(root);
      if (std::strncmp(group, root, hidden) != 0 || (group[hidden] != '/' && group[hidden] != '\0')) return;
      char folder[PATH_MAX];
      if (std::snprintf(folder, sizeof folder, "%s%s/", mount_point, group + hidden) >= PATH_MAX) return;
      while (char* end = std::strrchr(folder + std::strlen(mount_point), '/')) {
        *end = '\0';
        read_limit(folder, is_version_2);
      }
    });
  }

  void read_limit(const char* folder, bool is_version_2) {
    // No limit is written "max" or -1.
    long long quota = 0;
    long long period = 0;
    if (is_version_2) {
      for_each_line(folder, "cpu.max", [&](char* line) { std::sscanf(line, "%lld %lld", &quota, &period); });
    } else {
      for_each_line(folder, "cpu.cfs_quota_us", [&](char* line) { quota = std::atoll(line); });
      for_each_line(folder, "cpu.cfs_period_us", [&](char* line) { period = std::atoll(line); });
    }
    if (quota > 0 && period > 0 && (quota - 1) / period < cores_) cores_ = static_cast<int>((quota - 1) / period + 1);
  }

  const char* self_;
  int cores_ = INT_MAX;
};

}  // namespace ingot::cpu
