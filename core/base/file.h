#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// A whole file, mapped read-only. Its bytes change if the file is overwritten, and then no output is committed.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

/// Refuses to go on if a file has changed while it is mapped.
void require_mapped_files_unchanged();

/// A whole file in the process's own memory, which nothing that happens to the file later can reach.
class CopiedFile {
 public:
  explicit CopiedFile(const std::string& path);

  /// They start on a page.
  [[nodiscard]] std::string_view bytes() const { return bytes_; }

 private:
  std::shared_ptr<void> pages_;
  std::string_view bytes_;
};

/// The first `count` bytes of a file, or all that it has.
std::string file_start(const std::string& path, size_t count);
/// Differs between files, and after each change of one.
std::string file_version(const std::string& path);
/// Whether both exist and are one file, through any links.
bool is_same_file(const std::string& first, const std::string& second);

/// Whether writing there feeds a pipe, a device or a descriptor such as /dev/stdout, and so replaces no file.
bool is_stream(const std::string& path);
/// Whether writing there would replace a file that holds something.
bool holds_data(const std::string& path);
/// The file that a chain of symbolic links ends in, which need not exist.
std::string link_target(std::string path);

/// Written beside its place, synced, and renamed by commit(), so that a failure leaves an earlier file whole. That
/// file's mode is kept, and so are symbolic links to it. A stream is written directly.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// Replaces bytes that are written already. Not for a stream.
  void overwrite(int64_t offset, std::string_view bytes);
  void make_executable();
  /// Ends the writing, ahead of the commit.
  void finish();
  void commit();

 private:
  void open_stream();
  void open_temporary();

  std::string path_;
  /// Both are empty for a stream.
  std::string target_, temporary_;
  int descriptor_ = -1;
};

/// Renames them all once all are complete, and lets no signal that can be held come between.
void commit_together(const std::vector<OutputFile*>& files);
void write_file(const std::string& path, std::string_view bytes);
void make_folders(const std::string& path);
/// A result that did not reach stdout, as on a full disk, is an error.
void flush_stdout();

/// Throws "PATH: cannot ACTION", with the cause that errno has.
[[noreturn]] void fail_on(const std::string& path, const char* action);

}  // namespace ingot
