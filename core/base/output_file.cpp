// The half of file.h that writes.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/interruption.h"
#include "core/base/unfinished.h"

namespace ingot {
namespace {

/// With its last slash; empty for a bare name.
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

/// N for /proc/self/fd/N, by whatever way to that folder; else -1.
int descriptor_named(const std::string& path) {
  const std::string folder = folder_of(path);
  return is_same_file(folder, "/proc/self/fd") ? std::atoi(path.c_str() + folder.size()) : -1;
}

}  // namespace

std::string link_target(std::string path) {
  constexpr int kMostLinks = 40;
  for (int links = 0; links < kMostLinks; ++links) {
    char text[PATH_MAX];
    const ssize_t length = readlink(path.c_str(), text, sizeof text);
    // A descriptor's link is not followed: its file may be open for appending, or have no name.
    if (length <= 0 || descriptor_named(path) >= 0) return path;
    path = (text[0] == '/' ? "" : folder_of(path)) + std::string(text, length);
  }
  errno = ELOOP;
  fail_on(path, "write");
}

bool is_stream(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && !S_ISDIR(status.st_mode) &&
         (!S_ISREG(status.st_mode) || descriptor_named(link_target(path)) >= 0);
}

bool holds_data(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 && !is_stream(path);
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  is_stream(path_) ? open_stream() : open_temporary();
}

void OutputFile::open_stream() {
  flush_stdout();  // what was printed comes first
  const int own = descriptor_named(link_target(path_));
  descriptor_ = own >= 0 ? fcntl(own, F_DUPFD_CLOEXEC, 0) : open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor_ < 0) fail_on(path_, "write");
}

void OutputFile::open_temporary() {
  constexpr size_t kLongestStem = 200;  // leaves room for the suffix in a name
  target_ = link_target(path_);
  struct stat earlier {};
  const bool replaces = stat(target_.c_str(), &earlier) == 0;
  if (replaces && S_ISDIR(earlier.st_mode)) throw Error(Status::invalid, path_ + ": cannot write: it is a folder");

  const std::string stem = target_.substr(0, folder_of(target_).size() + kLongestStem) + ".part";
  const std::lock_guard uninterrupted(unfinished().lock);
  for (int64_t number = getpid(); descriptor_ < 0; ++number) {
    temporary_ = stem + std::to_string(number);
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
    if (descriptor_ < 0 && errno != EEXIST) fail_on(path_, "write");
  }
  unfinished().add(temporary_);
  if (!replaces) return;
  // Only root may give a file away. The rights of a group that cannot be kept must not pass to another.
  const bool keeps_group = fchown(descriptor_, earlier.st_uid, earlier.st_gid) == 0 ||
                           fchown(descriptor_, static_cast<uid_t>(-1), earlier.st_gid) == 0;
  const mode_t mode = earlier.st_mode & 0777;
  fchmod(descriptor_, keeps_group ? mode : (mode & 0707) | (mode & 07) << 3);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (temporary_.empty()) return;
  unlink(temporary_.c_str());
  unfinished().remove(temporary_);
}

void OutputFile::write(std::string_view bytes) {
  interruption_point();
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0) fail_on(path_, "write");
    bytes.remove_prefix(written);
  }
}

void OutputFile::overwrite(int64_t offset, std::string_view bytes) {
  if (pwrite(descriptor_, bytes.data(), bytes.size(), offset) != std::ssize(bytes)) fail_on(path_, "write");
}

void OutputFile::make_executable() {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0 || fchmod(descriptor_, status.st_mode | (status.st_mode & 0444) >> 2) != 0) {
    fail_on(path_, "make executable");
  }
}

void OutputFile::finish() {
  if (descriptor_ < 0) return;
  require_mapped_files_unchanged();
  // Else a crash could leave the new name on a file without its data. EINVAL is a file system that cannot sync.
  const bool is_kept = !temporary_.empty() && !unfinished().has_folder_of(target_);
  if (is_kept && fsync(descriptor_) != 0 && errno != EINVAL) fail_on(path_, "write");
  if (close(std::exchange(descriptor_, -1)) != 0) fail_on(path_, "write");
}

void OutputFile::commit() {
  finish();
  if (temporary_.empty()) return;
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_on(path_, "write");
  unfinished().remove(std::exchange(temporary_, {}));
}

void commit_together(const std::vector<OutputFile*>& files) {
  for (OutputFile* file : files) file->finish();
  const std::lock_guard uninterrupted(unfinished().lock);
  for (OutputFile* file : files) file->commit();
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

void flush_stdout() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail_on("standard output", "write");
}

void make_folders(const std::string& path) {
  for (size_t end = 1; end <= path.size(); ++end) {
    if (end < path.size() && path[end] != '/') continue;
    if (mkdir(path.substr(0, end).c_str(), 0777) != 0 && errno != EEXIST) fail_on(path, "make the folder");
  }
}

}  // namespace ingot
