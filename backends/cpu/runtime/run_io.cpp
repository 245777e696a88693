#include "backends/cpu/runtime/run_io.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/tensor_file.h"

namespace ingot::cpu {
namespace {

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

size_t name_end(const std::string& argument) {
  for (size_t at = argument.find('='); at != std::string::npos; at = argument.find('=', at + 1)) {
    if (exists(argument.substr(at + 1))) return at;
  }
  return exists(argument) ? std::string::npos : argument.find('=');
}

std::string listed(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text.append(text.empty() ? "" : ", ").append(name);
  return names.empty() ? "none" : text;
}

std::string first_values(const Tensor& tensor) {
  constexpr int64_t kShown = 6;
  std::string text;
  for (int64_t i = 0; i < std::min(tensor.count(), kShown); ++i) {
    char number[32];
    std::snprintf(number, sizeof number, " %.*g", is_float(tensor.dtype()) ? 5 : 19, tensor.real(i));
    text += number;
  }
  return text + (tensor.count() > kShown ? " ..." : "");
}

}  // namespace

std::vector<NamedTensor> read_inputs(const std::vector<std::string>& arguments) {
  std::vector<NamedTensor> inputs;
  for (const std::string& argument : arguments) {
    const size_t end = name_end(argument);
    inputs.push_back({end == std::string::npos ? "" : argument.substr(0, end), read_tensor(argument.substr(end + 1))});
  }
  return inputs;
}

std::vector<Tensor> match_inputs(const std::vector<NamedTensor>& given, const std::vector<std::string>& names) {
  std::vector<const Tensor*> slots(names.size());
  for (const NamedTensor& input : given) {
    if (input.name.empty()) continue;
    const size_t index = std::ranges::find(names, input.name) - names.begin();
    if (index == names.size())
      throw Error(Status::invalid, "no input is named " + input.name + "; the inputs are: " + listed(names));
    if (slots[index] != nullptr) throw Error(Status::invalid, "input " + input.name + " is given twice");
    slots[index] = &input.tensor;
  }
  for (const NamedTensor& input : given) {
    if (!input.name.empty()) continue;
    const auto gap = std::ranges::find(slots, nullptr);
    if (gap == slots.end()) throw Error(Status::invalid, "too many inputs are given; the inputs are: " + listed(names));
    *gap = &input.tensor;
  }
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < names.size(); ++i) {
    if (slots[i] == nullptr)
      throw Error(Status::invalid, "input " + names[i] + " is missing; give it with --input " + names[i] + "=FILE");
    tensors.push_back(*slots[i]);
  }
  return tensors;
}

void report_outputs(const std::vector<Tensor>& outputs, const std::vector<std::string>& names,
                    const std::string& folder) {
  make_folders(folder);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string detail = folder.empty() ? first_values(outputs[i])
                                              : " " + write_tensor(folder + "/output_" + std::to_string(i), outputs[i]);
    std::printf("%s %s%s\n", names[i].c_str(), describe(outputs[i]).c_str(), detail.c_str());
  }
}

void run_repeatedly(int64_t repeat, const std::function<void()>& run) {
  std::vector<double> milliseconds;
  for (int64_t i = 0; i < repeat; ++i) {
    const auto start = std::chrono::steady_clock::now();
    run();
    milliseconds.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  if (repeat < 2) return;
  std::ranges::sort(milliseconds);
  std::fprintf(stderr, "%zu runs: best %.4f ms, median %.4f ms\n", milliseconds.size(), milliseconds[0],
               milliseconds[repeat / 2]);
}

}  // namespace ingot::cpu
