#include <algorithm>

#include "core/support/text.h"
#include "frontends/onnx/call.h"
#include "frontends/onnx/import.h"

namespace ingot::onnx_import {
namespace {

struct Family {
  std::string_view title;
  std::string_view domain;
  Operators operators;
};

const std::vector<Family>& families() {
  static const std::vector<Family> all{
      {"Arithmetic and logic", "", math_operators()},
      {"Activations", "", activation_operators()},
      {"Shapes and constants", "", shape_operators()},
      {"Indexing", "", indexing_operators()},
      {"Reductions and losses", "", reduction_operators()},
      {"Selection", "", selection_operators()},
      {"Matrices", "", matrix_operators()},
      {"Convolution", "", convolution_operators()},
      {"Pooling", "", pooling_operators()},
      {"Normalization", "", normalization_operators()},
      {"Resizing", "", resize_operators()},
      {"Sampling", "", sampling_operators()},
      {"Recurrent", "", recurrent_operators()},
      {"Attention", "", attention_operators()},
      {"Signals", "", signal_operators()},
      {"Random numbers", "", random_operators()},
      {"Text", "", ngram_operators()},
      {"Quantization", "", quantization_operators()},
      {"Control flow", "", control_operators()},
      {"Sequences and optionals", "", sequence_operators()},
      {"`ai.onnx.ml`: features and labels", kMlDomain, ml_feature_operators()},
      {"`ai.onnx.ml`: linear models and SVMs", kMlDomain, ml_linear_operators()},
      {"`ai.onnx.ml`: trees", kMlDomain, ml_tree_operators()},
      {"`com.microsoft`: fused", kMicrosoftDomain, microsoft_fused_operators()},
      {"`com.microsoft`: quantized", kMicrosoftDomain, microsoft_quantized_operators()},
      {"`com.microsoft`: attention", kMicrosoftDomain, microsoft_attention_operators()},
  };
  return all;
}

}  // namespace

const Operator* find_operator(std::string_view domain, std::string_view name) {
  static const auto index = [] {
    std::map<std::pair<std::string_view, std::string_view>, const Operator*> by_name;
    for (const Family& family : families()) {
      for (const Operator& each : family.operators) by_name[{family.domain, each.name}] = &each;
    }
    return by_name;
  }();
  const auto found = index.find({domain, name});
  return found == index.end() ? nullptr : found->second;
}

bool may_have_changed(std::string_view name, int64_t opset) {
  // Those that only gained element types are not listed.
  static const std::map<std::string_view, int64_t> changed_in{{"BitShift", 28},
                                                              {"Mod", 28},
                                                              {"SpaceToDepth", 28},
                                                              {"CausalConvWithState", 29},
                                                              {"Gemm", 29},
                                                              {"HammingWindow", 29},
                                                              {"LinearAttention", 29},
                                                              {"MeanVarianceNormalization", 29},
                                                              {"ScatterElements", 29},
                                                              {"ScatterND", 29}};
  const auto found = changed_in.find(name);
  return opset > kNewestComparedOpset || (found != changed_in.end() && opset >= found->second);
}

std::string operator_table() {
  std::string table = "| Family | Operators |\n|---|---|\n";
  std::string limits = "| Operator | Limit |\n|---|---|\n";
  for (const Family& family : families()) {
    std::vector<std::string> names;
    for (const Operator& each : family.operators) {
      names.emplace_back(each.name);
      if (!each.limits.empty())
        limits +=
            fmt::format("| {}{}{} | {} |\n", family.domain, family.domain.empty() ? "" : ".", each.name, each.limits);
    }
    std::ranges::sort(names);
    table += fmt::format("| {} | {} |\n", family.title, join(names));
  }
  return fmt::format(
      "# ONNX operators\n\nOpsets {} to {}. `ingot operators` prints this page from the importer's own "
      "table.\n\n{}\n{}",
      kOldestOpset, kNewestOpset, table, limits);
}

}  // namespace ingot::onnx_import
