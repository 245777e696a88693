#include "backends/cpu/runtime/session.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "core/base/error.h"

namespace ingot::cpu {
namespace {

[[noreturn]] void refuse(const std::string& message) { throw Error(Status::invalid, message); }

std::string bounds_text(const Symbol& symbol) { return std::to_string(symbol.min) + ".." + std::to_string(symbol.max); }

}  // namespace

Session::Session(Model& model, int threads)
    : model_(model),
      signature_(model.signature()),
      arena_pages_(signature_.arena_bytes),
      scratch_pages_(signature_.scratch_bytes * threads),
      pool_(threads, scratch_pages_.data(), signature_.scratch_bytes),
      size_values_(signature_.size_count),
      machine_(model, arena_pages_.data(), size_values_.data(), scratch_pages_.data(),
               {[](void* self, const Call& call) { return static_cast<Session*>(self)->launch(call); }, this}),
      set_by_(signature_.symbols.count) {
  if (pool_.threads() < threads) refuse("cannot start " + std::to_string(threads) + " threads; lower --threads");
}

int64_t Session::symbol_at(int64_t slot) const {
  const Symbol* found = std::ranges::find(signature_.symbols, slot, &Symbol::slot);
  return found == signature_.symbols.end() ? -1 : found - signature_.symbols.begin();
}

std::string Session::describe_port(const Port& port) const {
  std::string text = std::string(name_of(port.dtype)) + "[";
  for (int64_t axis = 0; axis < port.rank; ++axis) {
    const int64_t symbol = symbol_at(port.shape[axis]);
    text.append(axis > 0 ? ", " : "")
        .append(symbol < 0 ? std::to_string(size_values_[port.shape[axis]]) : signature_.symbols[symbol].name);
  }
  return text + "]";
}

void Session::bind_sizes(const Port& port, const Tensor& tensor) {
  const auto mismatch = [&](const std::string& why) {
    refuse(std::string("input ") + port.name + ": expected " + describe_port(port) + ", found " + describe(tensor) +
           why);
  };
  if (tensor.dtype() != port.dtype || tensor.rank() != port.rank) mismatch("");
  for (int64_t axis = 0; axis < port.rank; ++axis) {
    const int64_t size = tensor.shape()[axis];
    const int64_t index = symbol_at(port.shape[axis]);
    if (index < 0) {
      if (size != size_values_[port.shape[axis]]) mismatch("");
      continue;
    }
    const Symbol& symbol = signature_.symbols[index];
    if (size < symbol.min || size > symbol.max) {
      mismatch(std::string("; ") + symbol.name + " must be within " + bounds_text(symbol) +
               ", or compile again with --dim " + symbol.name + "=MIN..MAX");
    }
    if (set_by_[index] != nullptr && size_values_[symbol.slot] != size) {
      mismatch(std::string("; input ") + set_by_[index]->name + " has made " + symbol.name + " " +
               std::to_string(size_values_[symbol.slot]));
    }
    set_by_[index] = &port;
    size_values_[symbol.slot] = size;
  }
  if (tensor.byte_size() > port.capacity) mismatch("; it does not fit the arena");
}

void Session::run(std::span<const Tensor> inputs) {
  if (std::ssize(inputs) != signature_.inputs.count) {
    refuse("expected " + std::to_string(signature_.inputs.count) + " inputs, found " + std::to_string(inputs.size()));
  }
  std::ranges::fill(set_by_, nullptr);
  for (int64_t i = 0; i < signature_.inputs.count; ++i) {
    bind_sizes(signature_.inputs[i], inputs[i]);
    std::memcpy(machine_.arena + signature_.inputs[i].offset, inputs[i].data<char>(), inputs[i].byte_size());
  }
  if (signature_.symbols.count > 0) model_.update_sizes(machine_.sizes);
  if (!model_.execute(machine_)) refuse(machine_.error());
}

std::vector<Tensor> Session::outputs() const {
  std::vector<Tensor> tensors;
  for (const Port& port : signature_.outputs) {
    Ints shape;
    for (int64_t axis = 0; axis < port.rank; ++axis) shape.push_back(size_values_[port.shape[axis]]);
    if (machine_.bytes_of(port) < 0) refuse(std::string("output ") + port.name + " does not fit the arena");
    Tensor& tensor = tensors.emplace_back(port.dtype, shape);
    std::memcpy(tensor.mutable_data<char>(), machine_.arena + port.offset, tensor.byte_size());
  }
  return tensors;
}

bool Session::launch(const Call& call) {
  if (timings_.empty()) return pool_.run(call);
  using Clock = std::chrono::steady_clock;
  using Milliseconds = std::chrono::duration<double, std::milli>;
  const Clock::time_point start = Clock::now();
  const bool in_range = pool_.run(call);
  Timing& timing = timings_[call.instruction];
  if (timing.calls++ == 0) timing.start = Milliseconds(start.time_since_epoch()).count();
  timing.milliseconds += Milliseconds(Clock::now() - start).count();
  return in_range;
}

void Session::set_symbol(int64_t symbol, int64_t value) {
  if (!machine_.set_symbol(symbol, value)) refuse(machine_.error());
}

}  // namespace ingot::cpu
