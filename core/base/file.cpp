// Reading files. Nothing in core/base uses std::filesystem, which would link locales into every native executable.
#include "core/base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>

#include "core/base/error.h"

namespace ingot {
namespace {

[[noreturn]] void refuse_changed(const std::string& path) {
  throw Error(Status::invalid, path + ": the file changed while it was being read");
}

bool is_same_inode(const struct stat& first, const struct stat& second) {
  return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool has_changed(const struct stat& before, const struct stat& now) {
  return before.st_size != now.st_size || before.st_mtim.tv_sec != now.st_mtim.tv_sec ||
         before.st_mtim.tv_nsec != now.st_mtim.tv_nsec;
}

/// A plain file that is not empty, open for reading.
struct InputFile {
  const std::string& path;
  int descriptor;
  struct stat status {};

  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  explicit InputFile(const std::string& name)
      : path(name), descriptor(open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor < 0) fail_on(path, "read");
    fstat(descriptor, &status);
    const char* fault = S_ISDIR(status.st_mode)    ? ": expected a file, found a folder"
                        : !S_ISREG(status.st_mode) ? ": expected a file, found a pipe or a device"
                        : status.st_size == 0      ? ": the file is empty"
                                                   : nullptr;
    if (fault == nullptr) return;
    close(descriptor);
    throw Error(Status::invalid, path + fault);
  }
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() { close(descriptor); }

  [[nodiscard]] size_t size() const { return status.st_size; }

  void read_into(char* place, size_t count) const {
    for (size_t done = 0; done < count;) {
      const ssize_t got = read(descriptor, place + done, count - done);
      if (got == 0) refuse_changed(path);
      if (got < 0 && errno != EINTR) fail_on(path, "read");
      if (got > 0) done += got;
    }
    if (struct stat now{}; fstat(descriptor, &now) != 0 || has_changed(status, now)) refuse_changed(path);
  }
};

struct Mapped {
  std::mutex lock;
  std::map<const MappedFile*, std::pair<std::string, struct stat>> files;
};

Mapped& mapped() {
  static auto* const all = new Mapped;  // never destroyed, as a static may own a file
  return *all;
}

}  // namespace

void fail_on(const std::string& path, const char* action) {
  const std::string cause = std::strerror(errno);
  throw Error(Status::invalid, path + ": cannot " + action + ": " + cause);
}

MappedFile::MappedFile(const std::string& path) {
  const InputFile file(path);
  const void* data = mmap(nullptr, file.size(), PROT_READ, MAP_PRIVATE, file.descriptor, 0);
  if (data == MAP_FAILED) fail_on(path, "map");
  bytes_ = {static_cast<const char*>(data), file.size()};
  const std::lock_guard held(mapped().lock);
  mapped().files[this] = {path, file.status};
}

MappedFile::~MappedFile() {
  munmap(const_cast<char*>(bytes_.data()), bytes_.size());
  const std::lock_guard held(mapped().lock);
  mapped().files.erase(this);
}

void require_mapped_files_unchanged() {
  const std::lock_guard held(mapped().lock);
  for (const auto& entry : mapped().files) {
    const auto& [path, before] = entry.second;
    // A file that was renamed over, or removed, lives on in its mapping.
    if (struct stat now{}; stat(path.c_str(), &now) == 0 && is_same_inode(before, now) && has_changed(before, now))
      refuse_changed(path);
  }
}

CopiedFile::CopiedFile(const std::string& path) {
  constexpr size_t kHugePage = 2 << 20;
  const InputFile file(path);
  // Faults on small pages would take longer than the copy. The spare room aligns the start.
  const size_t spare = file.size() >= kHugePage ? kHugePage : 0;
  const size_t room = file.size() + spare;
  void* start = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail_on(path, "read");
  pages_ = {start, [room](void* pages) { munmap(pages, room); }};
  char* data = static_cast<char*>(start);
  if (spare > 0) {
    madvise(start, room, MADV_HUGEPAGE);
    data += -reinterpret_cast<uintptr_t>(start) % kHugePage;
  }
  file.read_into(data, file.size());
  bytes_ = {data, file.size()};
}

std::string file_start(const std::string& path, size_t count) {
  const InputFile file(path);
  std::string start(std::min(count, file.size()), '\0');
  file.read_into(start.data(), start.size());
  return start;
}

std::string file_version(const std::string& path) {
  const struct stat status = InputFile(path).status;
  return std::to_string(status.st_dev) + " " + std::to_string(status.st_ino) + " " + std::to_string(status.st_size) +
         " " + std::to_string(status.st_ctim.tv_sec) + " " + std::to_string(status.st_ctim.tv_nsec);
}

bool is_same_file(const std::string& first, const std::string& second) {
  struct stat one {};
  struct stat other {};
  return stat(first.c_str(), &one) == 0 && stat(second.c_str(), &other) == 0 && is_same_inode(one, other);
}

}  // namespace ingot
