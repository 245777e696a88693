#include "core/base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "core/base/error.h"
#include "core/base/unfinished.h"

namespace ingot {
namespace {

[[noreturn]] void fail_on(const std::string& path, const char* action, int code = errno) {
  throw Error(Status::invalid, path + ": cannot " + action + ": " + std::strerror(code));
}

}  // namespace

MappedFile::MappedFile(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) fail_on(path, "read");
  if (S_ISDIR(status.st_mode)) throw Error(Status::invalid, path + ": expected a file, found a folder");
  if (!S_ISREG(status.st_mode)) throw Error(Status::invalid, path + ": expected a file, found a pipe or a device");
  if (status.st_size == 0) throw Error(Status::invalid, path + ": the file is empty");
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_on(path, "read");
  const void* data = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int code = errno;
  close(descriptor);
  if (data == MAP_FAILED) fail_on(path, "map", code);
  bytes_ = {static_cast<const char*>(data), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() { munmap(const_cast<char*>(bytes_.data()), bytes_.size()); }

OutputFile::OutputFile(std::string path)
    : path_(std::move(path)), temporary_(path_ + ".part" + std::to_string(getpid())), descriptor_(-1) {
  // A rename would replace a device such as /dev/null with a plain file.
  if (struct stat status{}; stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw Error(Status::invalid, path_ + ": cannot write: it exists and is not a plain file");
  }
  unfinished().add(temporary_);
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_on(path_, "write");
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!is_committed_) unlink(temporary_.c_str());
  unfinished().remove(temporary_);
}

void OutputFile::write(std::string_view bytes) {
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

void OutputFile::close_file() {
  if (descriptor_ >= 0 && close(std::exchange(descriptor_, -1)) != 0) fail_on(path_, "write");
}

void OutputFile::commit() {
  close_file();
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) fail_on(path_, "write");
  is_committed_ = true;
}

void commit_together(std::initializer_list<OutputFile*> files) {
  for (OutputFile* file : files) file->close_file();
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

// Not std::filesystem: it would link the locale machinery into every native executable.
void make_folders(const std::string& path) {
  for (size_t end = 1; end <= path.size(); ++end) {
    if (end < path.size() && path[end] != '/') continue;
    if (mkdir(path.substr(0, end).c_str(), 0777) != 0 && errno != EEXIST) fail_on(path, "make the folder");
  }
}

}  // namespace ingot
