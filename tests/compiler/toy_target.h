// A whole target in one file. It takes a model from one byte to one float, and stores every answer in a table.
#pragma once

#include <cstring>

#include "core/base/file.h"
#include "core/compiler/contract_json.h"
#include "core/compiler/job.h"
#include "core/eval/evaluator.h"
#include "core/passes/passes.h"
#include "core/support/fail.h"

namespace ingot::toy {

/// A file is this, the contract on one line, and then the table.
inline constexpr std::string_view kMagic = "TOY1";

class TableProgram final : public compiler::Program {
 public:
  TableProgram(const compiler::Contract& contract, std::string_view table)
      : signature_{{{contract.inputs.at(0).name, DType::u8, {}}}, {contract.outputs.at(0).name}}, table_(table) {}

  [[nodiscard]] compiler::Signature signature() const override { return signature_; }

  compiler::RunResult run(const Tensors& inputs, const compiler::RunOptions& /*options*/) override {
    const size_t place = inputs.at(0).integer(0) * sizeof(float);
    if (place + sizeof(float) > table_.size()) invalid("the table has no entry {}", inputs[0].integer(0));
    float answer = 0;
    std::memcpy(&answer, table_.data() + place, sizeof answer);
    return {{Tensor::of_reals(DType::f32, {}, std::vector<double>{answer})}};
  }

 private:
  compiler::Signature signature_;
  std::string table_;
};

class LoweredTable final : public compiler::Lowered {
 public:
  explicit LoweredTable(std::string table) : table_(std::move(table)) {}

  [[nodiscard]] std::string write(const std::string& output, const compiler::Contract& contract) const override {
    write_file(output, std::string(kMagic) + compact_text(contract) + "\n" + table_);
    return fmt::format("{} entries", table_.size() / sizeof(float));
  }

 private:
  std::string table_;
};

class TableTarget final : public compiler::Target {
 public:
  TableTarget()
      : Target({.name = "toy",
                .extension = ".toy",
                .options = {{.name = "entries", .heading = "Toy", .help = "Default: 256", .choices = {"16", "256"}}}}) {
  }

  [[nodiscard]] Pipeline pipeline() const override { return common_pipeline(); }

  [[nodiscard]] std::unique_ptr<compiler::Lowered> lower(compiler::Job& job) const override {
    const Module module = job.passes().run(job.with_stages(job.model()), pipeline());
    const Graph& graph = *module.program;
    if (graph.inputs.size() != 1 || graph.inputs[0].type != Type{DType::u8, {}} || graph.outputs.size() != 1 ||
        graph.outputs[0]->type != Type{DType::f32, {}})
      unsupported("a table is from one u8 to one f32");
    std::string table;
    for (int entry = 0; entry < std::stoi(job.settings().get("entries", "256")); ++entry) {
      const Tensors inputs{Tensor::of_reals(DType::u8, {}, std::vector<double>{1.0 * entry})};
      table += evaluate(module, inputs)[0].bytes();
    }
    return std::make_unique<LoweredTable>(table);
  }

  [[nodiscard]] bool recognizes(const std::string& /*path*/, std::string_view start) const override {
    return start.starts_with(kMagic);
  }

  [[nodiscard]] compiler::Artifact load(const std::string& path, const compiler::Context& /*context*/) const override {
    const MappedFile file(path);
    const std::string_view bytes = file.bytes().substr(kMagic.size());
    const std::string text(bytes.substr(0, bytes.find('\n')));
    const compiler::Contract contract = compiler::parse_contract(path, text);
    return {.contract = contract,
            .stored_contract = text,
            .program = std::make_shared<TableProgram>(contract, bytes.substr(text.size() + 1))};
  }
};

}  // namespace ingot::toy
