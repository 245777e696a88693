#include "backends/cpu/runtime/quotas.h"

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace ingot::cpu {
namespace {

template <class Visit>
void for_each_line(const char* folder, const char* name, Visit visit) {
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

/// In a list with commas, where `cpuset` does not count as `cpu`.
bool lists_controller(const char* list, const char* controller) {
  const std::size_t length = std::strlen(controller);
  for (const char* at = list; (at = std::strstr(at, controller)) != nullptr; at += length) {
    if ((at == list || at[-1] == ',') && (at[length] == '\0' || at[length] == ',')) return true;
  }
  return false;
}

/// mountinfo writes spaces and backslashes in octal.
void unescape_octal(char* text) {
  for (; (text = std::strchr(text, '\\')) != nullptr && std::strlen(text) >= 4; ++text) {
    *text = static_cast<char>((text[1] - '0') * 64 + (text[2] - '0') * 8 + (text[3] - '0'));
    std::memmove(text + 1, text + 4, std::strlen(text + 4) + 1);
  }
}

template <class Visit>
void for_each_folder(const char* self, const char* controller, const char* group, bool is_version_2, Visit visit) {
  for_each_line(self, "mountinfo", [&](char* line) {
    // ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS... - TYPE SOURCE CONTROLLERS
    const char* type = std::strstr(line, is_version_2 ? " - cgroup2 " : " - cgroup ");
    if (type == nullptr || (!is_version_2 && !lists_controller(std::strrchr(type, ' ') + 1, controller))) return;
    for (int field = 0; field < 3; ++field) strsep(&line, " ");
    char* root = strsep(&line, " ");
    char* mount_point = strsep(&line, " ");
    if (mount_point == nullptr) return;
    unescape_octal(root);
    unescape_octal(mount_point);
    // A container may see only its own part of the tree.
    const std::size_t hidden = std::strcmp(root, "/") == 0 ? 0 : std::strlen(root);
    if (std::strncmp(group, root, hidden) != 0 || (group[hidden] != '/' && group[hidden] != '\0')) return;
    char folder[PATH_MAX];
    if (std::snprintf(folder, sizeof folder, "%s%s/", mount_point, group + hidden) >= PATH_MAX) return;
    while (char* end = std::strrchr(folder + std::strlen(mount_point), '/')) {
      *end = '\0';
      visit(folder, is_version_2);
    }
  });
}

/// Calls `visit(folder, is_version_2)` for the process's group under that controller, and for each above it.
template <class Visit>
void for_each_control_group(const char* self, const char* controller, Visit visit) {
  for_each_line(self, "cgroup", [&](char* line) {
    strsep(&line, ":");
    const char* controllers = strsep(&line, ":");
    if (line != nullptr && (*controllers == '\0' || lists_controller(controllers, controller)))
      for_each_folder(self, controller, line, *controllers == '\0', visit);
  });
}

}  // namespace

int cpu_quota(const char* self) {
  int cores = INT_MAX;
  for_each_control_group(self, "cpu", [&](const char* folder, bool is_version_2) {
    // No limit is written "max" or -1.
    long long quota = 0;
    long long period = 0;
    if (is_version_2) {
      for_each_line(folder, "cpu.max", [&](char* line) { std::sscanf(line, "%lld %lld", &quota, &period); });
    } else {
      for_each_line(folder, "cpu.cfs_quota_us", [&](char* line) { quota = std::atoll(line); });
      for_each_line(folder, "cpu.cfs_period_us", [&](char* line) { period = std::atoll(line); });
    }
    if (quota > 0 && period > 0 && (quota - 1) / period < cores) cores = static_cast<int>((quota - 1) / period + 1);
  });
  return cores;
}

int64_t memory_quota(const char* self) {
  int64_t bytes = INT64_MAX;
  for_each_control_group(self, "memory", [&](const char* folder, bool is_version_2) {
    for_each_line(folder, is_version_2 ? "memory.max" : "memory.limit_in_bytes", [&](char* line) {
      if (const int64_t limit = std::atoll(line); limit > 0 && limit < bytes) bytes = limit;
    });
  });
  return bytes;
}

int64_t available_memory() {
  long long memory = -1;
  long long swap = 0;
  for_each_line("/proc", "meminfo", [&](char* line) {
    std::sscanf(line, "MemAvailable: %lld", &memory);
    std::sscanf(line, "SwapFree: %lld", &swap);
  });
  return memory < 0 ? INT64_MAX : (memory + swap) * 1024;
}

}  // namespace ingot::cpu
