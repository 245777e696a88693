// Changes that keep a file well-formed, so that the fuzzers get past its syntax to the code behind.
#include "tests/fuzz/mutators.h"

#include <onnx/onnx_pb.h>

#include <cstring>
#include <nlohmann/json.hpp>
#include <sstream>

#include "frontends/onnx/import.h"

namespace ingot::fuzz {
namespace {

size_t below(Random& random, size_t count) { return random() % count; }

template <class Items>
auto& any_of(Random& random, Items& items) {
  return *std::next(items.begin(), static_cast<ptrdiff_t>(below(random, items.size())));
}

int64_t edge_near(Random& random, int64_t old) {
  static const std::vector<int64_t> far{INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX, 1LL << 32, 1LL << 62, 65'536, 255};
  switch (below(random, 5)) {
    case 0: return any_of(random, far);
    case 1: return static_cast<int64_t>(static_cast<uint64_t>(old) + below(random, 3) - 1);
    default: return static_cast<int64_t>(below(random, 12)) - 3;
  }
}

double real_edge(Random& random) {
  static const std::vector<double> edges{0, -1, 0.5, 1, 3, 1e-40, 1e30, -1e30, INFINITY, NAN};
  return any_of(random, edges);
}

template <class Items>
void drop_or_repeat(Random& random, Items& items) {
  if (items.empty()) return;
  if (below(random, 2) == 0) {
    items.erase(items.begin() + static_cast<ptrdiff_t>(below(random, items.size())));
    return;
  }
  const auto copy = any_of(random, items);
  *items.Add() = copy;
}

template <class Items>
void change_integers(Random& random, Items& items) {
  if (items.empty() || below(random, 4) == 0) return drop_or_repeat(random, items);
  auto& item = any_of(random, items);
  item = edge_near(random, item);
}

int any_element_type(Random& random) { return 1 + static_cast<int>(below(random, 23)); }

void change_tensor(Random& random, onnx::TensorProto& tensor) {
  std::string& data = *tensor.mutable_raw_data();
  if (below(random, 3) > 0) {
    change_integers(random, *tensor.mutable_int64_data());
    data.empty() ? tensor.clear_raw_data() : set_a_number(random, data);
    return;
  }
  // Another shape or type, with as many bytes as that takes for the common ones.
  below(random, 3) == 0 ? tensor.set_data_type(any_element_type(random))
                        : change_integers(random, *tensor.mutable_dims());
  uint64_t bytes = tensor.data_type() == onnx::TensorProto::INT64 ? 8 : below(random, 4) == 0 ? 1 : 4;
  for (const int64_t size : tensor.dims()) bytes *= size;
  data.resize(bytes % 4096, 1);
}

void change_port(Random& random, onnx::ValueInfoProto& port) {
  auto& type = *port.mutable_type()->mutable_tensor_type();
  auto& dims = *type.mutable_shape()->mutable_dim();
  const size_t kind = below(random, 6);
  if (kind == 0) return type.set_elem_type(any_element_type(random));
  if (kind == 1 || dims.empty()) return drop_or_repeat(random, dims);
  auto& dim = any_of(random, dims);
  kind == 2 ? dim.set_dim_param(below(random, 2) == 0 ? "n" : "m")
            : dim.set_dim_value(edge_near(random, dim.dim_value()));
}

/// The capitalized words of the table of operators.
std::vector<std::string> operator_names() {
  std::string table = onnx_import::operator_table();
  std::ranges::replace_if(
      table, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  std::istringstream words(table);
  std::vector<std::string> names;
  for (std::string word; words >> word;)
    if (std::isupper(word[0]) != 0) names.push_back(word);
  return names;
}

void change_graph(Random& random, onnx::GraphProto& graph);

void change_attribute(Random& random, onnx::AttributeProto& attribute) {
  if (attribute.has_g()) return change_graph(random, *attribute.mutable_g());
  if (attribute.has_t()) return change_tensor(random, *attribute.mutable_t());
  if (attribute.has_i()) attribute.set_i(edge_near(random, attribute.i()));
  if (attribute.has_f()) attribute.set_f(static_cast<float>(real_edge(random)));
  change_integers(random, *attribute.mutable_ints());
}

void change_node(Random& random, onnx::GraphProto& graph) {
  static const std::vector<std::string> operators = operator_names();
  // Attributes that earlier inputs had, by operator.
  static std::map<std::string, std::map<std::string, onnx::AttributeProto>> seen;
  onnx::NodeProto& node = any_of(random, *graph.mutable_node());
  auto& attributes = seen[node.op_type()];
  for (const auto& attribute : node.attribute()) attributes[attribute.name()] = attribute;
  const auto& others = any_of(random, graph.node()).input();
  switch (below(random, 10)) {
    case 0: return node.set_op_type(any_of(random, operators));
    case 1: return drop_or_repeat(random, below(random, 3) > 0 ? *node.mutable_input() : *node.mutable_output());
    case 2:
      if (!others.empty() && !node.input().empty()) any_of(random, *node.mutable_input()) = any_of(random, others);
      return;
    case 3: return drop_or_repeat(random, *node.mutable_attribute());
    case 4:
      if (!attributes.empty()) *node.add_attribute() = any_of(random, attributes).second;
      return;
    default:
      if (!node.attribute().empty()) change_attribute(random, any_of(random, *node.mutable_attribute()));
  }
}

void change_graph(Random& random, onnx::GraphProto& graph) {
  const size_t kind = below(random, 4);
  if (kind == 0 && !graph.input().empty()) return change_port(random, any_of(random, *graph.mutable_input()));
  if (kind == 1 && !graph.initializer().empty())
    return change_tensor(random, any_of(random, *graph.mutable_initializer()));
  if (!graph.node().empty()) change_node(random, graph);
}

void collect(nlohmann::json& value, std::vector<nlohmann::json*>& all, int depth) {
  all.push_back(&value);
  if (!value.is_structured() || depth == 0) return;
  for (nlohmann::json& inner : value) collect(inner, all, depth - 1);
}

}  // namespace

void set_a_number(Random& random, std::string& bytes) {
  const size_t width = below(random, 2) == 0 ? 4 : 8;
  if (bytes.size() < width) return;
  char* place = bytes.data() + below(random, bytes.size() / width) * width;
  int64_t number = 0;
  std::memcpy(&number, place, width);
  number = edge_near(random, number);
  std::memcpy(place, &number, width);
}

void change_onnx(Random& random, std::string& bytes) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) return;
  if (below(random, 20) == 0 && !model.opset_import().empty())
    model.mutable_opset_import(0)->set_version(7 + static_cast<int64_t>(below(random, 18)));
  // The declared outputs would refuse nearly every change.
  for (auto& output : *model.mutable_graph()->mutable_output()) output.clear_type();
  change_graph(random, *model.mutable_graph());
  bytes = model.SerializeAsString();
}

void change_json(Random& random, std::string& bytes) {
  nlohmann::json root = nlohmann::json::parse(bytes, nullptr, false);
  if (!root.is_object() || std::ranges::count(bytes, '[') + std::ranges::count(bytes, '{') > 3000) return;
  std::vector<nlohmann::json*> all;
  collect(root, all, 20);
  nlohmann::json& value = *any_of(random, all);
  if (value.is_number() && below(random, 8) > 0) {
    value = value.is_number_float() ? nlohmann::json(real_edge(random)) : nlohmann::json(edge_near(random, value));
  } else if (value.is_structured() && !value.empty() && below(random, 2) == 0) {
    value.erase(std::next(value.begin(), static_cast<ptrdiff_t>(below(random, value.size()))));
  } else {
    if (below(random, 8) > 0) std::erase_if(all, [&](const auto* other) { return other->type() != value.type(); });
    nlohmann::json other = *any_of(random, all);
    if (value.is_array() && other.is_array() && below(random, 2) == 0)
      other.insert(other.end(), value.begin(), value.end());
    value = std::move(other);
  }
  bytes = root.dump();
}

}  // namespace ingot::fuzz
