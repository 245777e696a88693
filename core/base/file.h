#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace ingot {

/// A whole file, mapped read-only.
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

/// Written beside its place and renamed by commit(), so that a failure leaves an earlier file whole.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// Replaces bytes that are written already.
  void overwrite(int64_t offset, std::string_view bytes);
  void make_executable();
  void commit();
  /// Renames them all once all are complete, and lets no signal that can be held come between.
  friend void commit_together(std::initializer_list<OutputFile*> files);

 private:
  void close_file();

  std::string path_;
  std::string temporary_;
  int descriptor_;
  bool is_committed_ = false;
};

void commit_together(std::initializer_list<OutputFile*> files);
void write_file(const std::string& path, std::string_view bytes);
void make_folders(const std::string& path);
/// A result that did not reach stdout, as on a full disk, is an error.
void flush_stdout();

}  // namespace ingot
