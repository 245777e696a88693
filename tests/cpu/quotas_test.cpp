#include "backends/cpu/runtime/quotas.h"

#include <doctest/doctest.h>

#include <climits>
#include <map>

#include "core/base/file.h"
#include "core/support/process.h"

namespace ingot::cpu {
namespace {

/// With `files` as a made-up /proc/self and its mounts. An @ in them stands for their folder.
template <class Number>
Number quota_with(Number (*quota)(const char*), const std::map<std::string, std::string>& files) {
  const TemporaryFolder folder;
  for (auto [name, text] : files) {
    for (size_t at; (at = text.find('@')) != std::string::npos;) text.replace(at, 1, folder.path());
    make_folders((folder.path() / name).parent_path());
    write_file(folder.path() / name, text);
  }
  return quota(folder.path().c_str());
}

int cores_with(const std::map<std::string, std::string>& files) { return quota_with(cpu_quota, files); }

}  // namespace

TEST_CASE("the least quota from a group up to the root counts, rounded up") {
  const auto cores = [](const char* pod, const char* container) {
    return cores_with(
        {{"cgroup", "0::/pod/container\n"},
         {"mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda rw\n30 22 0:26 / @/a\\040b rw shared:4 - cgroup2 cgroup2 rw\n"},
         {"a b/pod/cpu.max", pod},
         {"a b/pod/container/cpu.max", container}});
  };
  CHECK(cores("max 100000\n", "max 100000\n") == INT_MAX);
  CHECK(cores("max 100000\n", "250000 100000\n") == 3);
  CHECK(cores("200000 100000\n", "400000 100000\n") == 2);
  CHECK(cores("max 100000\n", "1000 100000\n") == 1);
}

TEST_CASE("a container with a namespace of its own has its quota at the root") {
  CHECK(cores_with({{"cgroup", "0::/\n"},
                    {"mountinfo", "30 22 0:26 / @/fs ro - cgroup2 cgroup rw\n"},
                    {"fs/cpu.max", "400000 100000\n"}}) == 4);
}

TEST_CASE("the least memory limit counts, in both versions") {
  CHECK(quota_with(memory_quota, {{"cgroup", "0::/pod/container\n"},
                                  {"mountinfo", "30 22 0:26 / @/fs ro - cgroup2 cgroup rw\n"},
                                  {"fs/pod/memory.max", "5000000000\n"},
                                  {"fs/pod/container/memory.max", "max\n"}}) == 5'000'000'000);
  CHECK(quota_with(memory_quota, {{"cgroup", "4:memory:/\n"},
                                  {"mountinfo", "32 22 0:28 / @/fs ro - cgroup cgroup rw,memory\n"},
                                  {"fs/memory.limit_in_bytes", "1048576\n"}}) == 1 << 20);
  CHECK(quota_with(memory_quota, {}) == INT64_MAX);
}

TEST_CASE("version 1, where a container sees only its own group") {
  const auto cores = [](const char* quota) {
    return cores_with({{"cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/1f\n0::/\n"},
                       {"mountinfo",
                        "31 22 0:27 /docker/1f @/set ro - cgroup cgroup rw,cpuset\n"
                        "32 22 0:28 /docker/1f @/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"},
                       {"set/cpu.cfs_quota_us", "1\n"},
                       {"set/cpu.cfs_period_us", "1\n"},
                       {"cpu/cpu.cfs_quota_us", quota},
                       {"cpu/cpu.cfs_period_us", "50000\n"}});
  };
  CHECK(cores("100000\n") == 2);
  CHECK(cores("-1\n") == INT_MAX);
  CHECK(cores_with({}) == INT_MAX);
}

}  // namespace ingot::cpu
