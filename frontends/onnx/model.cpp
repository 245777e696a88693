#include "frontends/onnx/model.h"

#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include "core/base/file.h"
#include "core/base/tensor_file.h"
#include "core/ops/ops.h"
#include "core/support/fail.h"
#include "core/support/text.h"
#include "frontends/onnx/external_data.h"

namespace ingot::onnx_import {
namespace {

// Fields that are newer than the oldest ONNX library that Ingot builds with.
constexpr int kNodeOverloadField = 8;
constexpr int kFunctionDefaultsField = 11;
constexpr int kFunctionOverloadField = 13;

/// A length-delimited field by number, whether or not the library knows it.
std::vector<std::string> raw_field(const google::protobuf::Message& message, int number) {
  std::vector<std::string> values;
  google::protobuf::UnknownFieldSet reparsed;
  const bool is_known = message.GetDescriptor()->FindFieldByNumber(number) != nullptr;
  if (is_known) reparsed.ParseFromString(message.SerializeAsString());
  const auto& fields = is_known ? reparsed : message.GetReflection()->GetUnknownFields(message);
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    if (field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED)
      values.emplace_back(field.length_delimited());
  }
  return values;
}

std::string domain_of(const std::string& written) { return written == "ai.onnx" ? "" : written; }

template <class Message>
Opsets opsets_of(const Message& message) {
  Opsets opsets;
  for (const auto& entry : message.opset_import()) opsets[domain_of(entry.domain())] = entry.version();
  return opsets;
}

ValueDef value_of(const onnx::ValueInfoProto& proto) {
  const bool is_optional = proto.type().has_optional_type();
  const onnx::TypeProto& held = is_optional ? proto.type().optional_type().elem_type() : proto.type();
  const onnx::TypeProto& type = held.has_sequence_type() ? held.sequence_type().elem_type() : held;
  ValueDef value{proto.name(), {}, type.tensor_type().elem_type(), {}};
  if (type.has_tensor_type()) value.container = {.is_sequence = held.has_sequence_type(), .is_optional = is_optional};
  if (!type.tensor_type().has_shape()) return value;
  std::vector<AxisDef>& shape = value.shape.emplace();
  for (const auto& axis : type.tensor_type().shape().dim())
    shape.push_back({axis.has_dim_value() ? axis.dim_value() : -1, axis.dim_param()});
  return value;
}

Tensor densified(const Tensor& values, const Tensor& indices, const Ints& shape) {
  Tensor dense(values.dtype(), shape);
  const Ints strides = indices.rank() == 2 ? dense_strides(shape) : Ints{1};
  if (indices.count() != values.count() * std::ssize(strides))
    invalid("a sparse tensor's indices do not match its values");
  const int64_t size = size_of(values.dtype());
  for (int64_t i = 0; i < values.count(); ++i) {
    uint64_t place = 0;
    for (size_t axis = 0; axis < strides.size(); ++axis)
      place += static_cast<uint64_t>(indices.integer(i * strides.size() + axis)) * strides[axis];
    if (place >= static_cast<uint64_t>(dense.count())) invalid("a sparse tensor's index is out of range");
    std::copy_n(values.data<char>() + i * size, size, dense.mutable_data<char>() + place * size);
  }
  return dense;
}

class Reader {
 public:
  Reader(const std::string& path, std::shared_ptr<onnx::ModelProto> proto)
      : proto_(std::move(proto)), external_(std::make_shared<ExternalData>(path)) {}

  ModelDef model() {
    ModelDef model{graph(proto_->graph()), opsets_of(*proto_), {}, external_};
    for (const auto& entry : proto_->metadata_props()) model.metadata.emplace_back(entry.key(), entry.value());
    model.about = {{"producer_name", proto_->producer_name()},
                   {"graph_name", proto_->graph().name()},
                   {"domain", proto_->domain()},
                   {"description", proto_->doc_string()},
                   {"graph_description", proto_->graph().doc_string()},
                   {"version", std::to_string(proto_->model_version())}};
    for (onnx::FunctionProto& proto : *proto_->mutable_functions()) {
      FunctionDef& function =
          model.functions[{domain_of(proto.domain()), proto.name(), join(raw_field(proto, kFunctionOverloadField))}];
      function.opsets = opsets_of(proto);
      function.opsets.insert(model.opsets.begin(), model.opsets.end());
      for (const std::string& name : proto.input()) function.body.inputs.push_back({name});
      for (const std::string& name : proto.output()) function.body.outputs.push_back({name});
      for (const auto& each : proto.node()) function.body.nodes.push_back(node(each));
      for (const std::string& bytes : raw_field(proto, kFunctionDefaultsField)) {
        // Stored in an extra node of the model, so that the model owns the tensor's memory.
        onnx::AttributeProto* parsed = proto.add_node()->add_attribute();
        if (!parsed->ParseFromString(bytes))
          invalid("a default attribute of function {} is damaged", display(proto.name()));
        function.defaults[parsed->name()] = attribute(*parsed);
      }
    }
    return model;
  }

 private:
  [[nodiscard]] LazyBinding tensor(const onnx::TensorProto& proto) const {
    return [&proto, owner = proto_, external = external_]() -> BindingPtr {
      return in_context("tensor " + display(proto.name()), [&] {
        const DType dtype = dtype_from_onnx(proto.data_type());
        const Ints shape(proto.dims().begin(), proto.dims().end());
        if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
          std::map<std::string, std::string> fields;
          for (const auto& entry : proto.external_data()) fields[entry.key()] = entry.value();
          return external->bind(dtype, shape, fields);
        }
        if (!proto.raw_data().empty()) return bind_raw(dtype, shape, proto.raw_data(), owner);
        const auto bytes = std::make_shared<std::string>(proto.SerializeAsString());
        return Binding::of(parse_tensor_proto(*bytes, bytes));
      });
    };
  }

  [[nodiscard]] LazyBinding sparse_tensor(const onnx::SparseTensorProto& proto) const {
    return [values = tensor(proto.values()), indices = tensor(proto.indices()),
            shape = Ints(proto.dims().begin(), proto.dims().end())] {
      return Binding::of(densified(values()->load(), indices()->load(), shape));
    };
  }

  AttributeDef attribute(const onnx::AttributeProto& proto) {
    AttributeDef result{{proto.ints().begin(), proto.ints().end()},
                        {proto.floats().begin(), proto.floats().end()},
                        {proto.strings().begin(), proto.strings().end()}};
    // A writer that follows proto3 leaves a zero or an empty string out.
    if (proto.has_i() || proto.type() == onnx::AttributeProto::INT) result.ints = {proto.i()};
    if (proto.has_f() || proto.type() == onnx::AttributeProto::FLOAT) result.reals = {proto.f()};
    if (proto.has_s() || proto.type() == onnx::AttributeProto::STRING) result.strings = {proto.s()};
    if (proto.has_t()) result.tensor = tensor(proto.t());
    if (proto.t().data_type() == onnx::TensorProto::STRING) {
      result.strings = {proto.t().string_data().begin(), proto.t().string_data().end()};
      result.ints = {proto.t().dims().begin(), proto.t().dims().end()};
    }
    if (proto.has_sparse_tensor()) result.tensor = sparse_tensor(proto.sparse_tensor());
    if (proto.has_g()) result.graph = std::make_shared<GraphDef>(graph(proto.g()));
    result.reference = proto.ref_attr_name();
    return result;
  }

  NodeDef node(const onnx::NodeProto& proto) {
    NodeDef result{proto.name(),
                   domain_of(proto.domain()),
                   proto.op_type(),
                   join(raw_field(proto, kNodeOverloadField)),
                   {proto.input().begin(), proto.input().end()},
                   {proto.output().begin(), proto.output().end()},
                   {}};
    for (size_t i = 0; result.name.empty() && i < result.outputs.size(); ++i) result.name = result.outputs[i];
    for (const auto& each : proto.attribute()) result.attributes[each.name()] = attribute(each);
    return result;
  }

  GraphDef graph(const onnx::GraphProto& proto) {
    GraphDef result;
    for (const auto& each : proto.node()) result.nodes.push_back(node(each));
    for (const auto& each : proto.input()) result.inputs.push_back(value_of(each));
    for (const auto& each : proto.output()) result.outputs.push_back(value_of(each));
    for (const auto& each : proto.value_info()) result.hints.push_back(value_of(each));
    for (const auto& each : proto.initializer()) {
      result.initializers[each.name()] = tensor(each);
      if (each.data_type() != onnx::TensorProto::STRING) continue;
      result.strings[each.name()] = {{each.dims().begin(), each.dims().end()},
                                     {each.string_data().begin(), each.string_data().end()}};
    }
    for (const auto& each : proto.sparse_initializer()) result.initializers[each.values().name()] = sparse_tensor(each);
    return result;
  }

  std::shared_ptr<onnx::ModelProto> proto_;
  std::shared_ptr<ExternalData> external_;
};

}  // namespace

const FunctionDef* ModelDef::function_for(const NodeDef& node) const {
  const auto found = functions.find({node.domain, node.op_type, node.overload});
  return found == functions.end() ? nullptr : &found->second;
}

std::string symbol_name(const ValueDef& input, const AxisDef& def, size_t axis) {
  return def.name.empty() || def.name == "?" || def.name == "None" || def.name == "-1"
             ? fmt::format("{}.{}", input.name, axis)
             : def.name;
}

std::string declared_text(const ValueDef& value) {
  std::vector<std::string> sizes;
  for (const AxisDef& axis : value.shape.value_or(std::vector<AxisDef>()))
    sizes.push_back(axis.size >= 0 ? std::to_string(axis.size) : axis.name.empty() ? "?" : axis.name);
  return fmt::format("{}[{}]", name_of(dtype_from_onnx(value.element_type)), value.shape ? join(sizes) : "any shape");
}

ModelDef read_model(const std::string& path) {
  const MappedFile file(path);
  return in_context(path, [&] {
    const std::string_view bytes = file.bytes();
    refuse_lfs_pointer(bytes);
    if (bytes.size() > INT32_MAX) invalid("an ONNX file cannot pass 2 GB; save the model with external data");
    const auto proto = std::make_shared<onnx::ModelProto>();
    const google::protobuf::LogSilencer silence;
    const bool parsed = proto->ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
    if (!parsed || !proto->has_graph() || proto->opset_import().empty()) {
      invalid("{}", proto->has_graph() ? "the ONNX model is cut off or damaged" : "not an ONNX model");
    }
    return Reader(path, proto).model();
  });
}

}  // namespace ingot::onnx_import
