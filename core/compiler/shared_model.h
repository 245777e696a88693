// A model or an artifact that stays loaded, and that several threads may run.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "core/compiler/load.h"

namespace ingot::compiler {

class SharedModel {
 public:
  /// Each run uses `threads`, and up to `most_runs` go on at once; others wait. The context must outlive it.
  SharedModel(InputFile file, Options options, int threads, int most_runs, const Context& context);

  [[nodiscard]] const Contract& contract() const { return contract_; }
  /// In the order of the contract's outputs.
  Tensors run(const NamedTensors& given);

 private:
  /// A program for some inputs' sizes, and for the values of those that decide a shape.
  struct Special {
    NamedTensors inputs;
    Artifact artifact;
    Signature signature;
  };

  Tensors run_on(Program& program, const Tensors& inputs, const Contract& contract) const;
  Tensors run_special(const NamedTensors& given);
  std::shared_ptr<Program> borrow();

  const InputFile file_;
  const Options options_;
  const int threads_;
  const Context context_;
  Contract contract_;
  Signature signature_;
  /// Null if the model can be compiled only once its inputs are known.
  std::shared_ptr<Program> first_;

  std::mutex lock_;
  std::condition_variable returned_;
  std::vector<std::shared_ptr<Program>> idle_;
  int twins_left_;
  /// The last used comes first.
  std::list<Special> specials_;
};

}  // namespace ingot::compiler
