#include "core/base/containers.h"

#include <algorithm>

#include "core/base/error.h"

namespace ingot {

std::vector<std::string> Container::port_names(const std::string& name) const {
  if (is_tensor()) return {name};
  std::vector<std::string> names{name + (is_sequence ? "[shapes]" : "[shape]"), name + "[values]"};
  if (has_presence_flag()) names.insert(names.begin(), name + "[present]");
  return names;
}

std::vector<PortGroup> group_ports(const std::vector<std::string>& names) {
  std::vector<PortGroup> groups;
  for (size_t first = 0; first < names.size(); first += groups.back().count) {
    groups.push_back({names[first], {}, first, 1});
    const std::string stem = names[first].substr(0, names[first].rfind('['));
    for (const Container container : {Container{true, true}, Container{true, false}, Container{false, true}}) {
      const std::vector<std::string> own = container.port_names(stem);
      if (own.size() <= names.size() - first && std::equal(own.begin(), own.end(), names.begin() + first))
        groups.back() = {stem, container, first, own.size()};
    }
  }
  return groups;
}

Tensors to_ports(Container container, const Contents& contents, DType dtype) {
  if (!container.is_sequence && contents.elements.size() > 1)
    throw Error(Status::invalid, "expected an optional tensor, found a sequence");
  Ints rows;
  int64_t count = 0;
  for (const Tensor& element : contents.elements) {
    if (element.dtype() != dtype)
      throw Error(Status::invalid,
                  std::string("expected tensors of ") + name_of(dtype) + ", found " + describe(element));
    rows.insert(rows.end(), element.shape().begin(), element.shape().end());
    rows.insert(rows.end(), kMaxRank - element.rank(), -1);
    count += element.count();
  }
  Tensor values(dtype, {count});
  char* next = values.mutable_data<char>();
  for (const Tensor& element : contents.elements) next = std::ranges::copy(element.bytes(), next).out;
  Tensors ports{Tensor::of_integers(DType::i64, {std::ssize(contents.elements), kMaxRank}, rows), values};
  if (container.has_presence_flag())
    ports.insert(ports.begin(), Tensor::of_integers(DType::boolean, {}, Ints{contents.is_present ? 1 : 0}));
  return ports;
}

Contents contents_of(const PortGroup& group, const Tensors& ports) {
  const Tensor& values = ports[group.first + group.count - 1];
  const Ints rows = ports[group.first + group.count - 2].integers();
  const auto refuse = [&] { throw Error(Status::invalid, group.name + ": its shapes do not fit its values"); };
  if (rows.size() % kMaxRank != 0 || (group.container.has_presence_flag() && ports[group.first].count() != 1)) refuse();
  Contents contents{group.container.has_presence_flag() ? ports[group.first].integer(0) != 0
                                                        : group.container.is_sequence || !rows.empty()};
  int64_t offset = 0;
  for (auto row = rows.begin(); row != rows.end(); row += kMaxRank) {
    const Ints shape(row, std::find(row, row + kMaxRank, -1));
    if (element_count(shape) > values.count() - offset) refuse();
    contents.elements.push_back(values.strided(shape, dense_strides(shape), offset));
    offset += element_count(shape);
  }
  if (offset != values.count()) refuse();
  return contents;
}

}  // namespace ingot
