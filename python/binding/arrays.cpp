#include "python/binding/arrays.h"

#include <nanobind/ndarray.h>

#include "core/support/fail.h"

namespace ingot::python {
namespace {

namespace nb = nanobind;
using Code = nb::dlpack::dtype_code;

bool is_in_numpy(DType dtype) { return dtype <= DType::f64 && dtype != DType::bf16; }

nb::dlpack::dtype dlpack_type(DType dtype) {
  const Code code = dtype == DType::boolean    ? Code::Bool
                    : is_float(dtype)          ? Code::Float
                    : is_signed_integer(dtype) ? Code::Int
                                               : Code::UInt;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(info(dtype).bits), 1};
}

void require_in_numpy(DType dtype) {
  if (!is_in_numpy(dtype)) unsupported("NumPy has no type for {}", name_of(dtype));
}

}  // namespace

Tensor tensor_from(nb::handle value, DType usual) {
  using Dense = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
  const auto array = std::make_shared<Dense>();
  if (!nb::try_cast(value, *array, false)) {
    require_in_numpy(usual);
    const nb::module_ numpy = nb::module_::import_("numpy");
    const std::string code = usual == DType::boolean ? "?" : info(usual).kind + std::to_string(size_of(usual));
    const nb::object dtype = nb::isinstance(value, numpy.attr("ndarray"))
                                 ? value.attr("dtype").attr("newbyteorder")("=")
                                 : nb::str(code.c_str());
    if (!nb::try_cast(numpy.attr("asarray")(value, dtype, "C"), *array, false)) invalid("expected an array of numbers");
  }
  for (int index = 0; index < kDTypeCount; ++index) {
    const auto dtype = static_cast<DType>(index);
    if (is_in_numpy(dtype) && dlpack_type(dtype) == array->dtype())
      return {dtype, Ints(array->shape_ptr(), array->shape_ptr() + array->ndim()), array->data(), array};
  }
  invalid("expected an array of real numbers");
}

nb::object array_from(const Tensor& tensor) {
  require_in_numpy(tensor.dtype());
  auto* const kept = new Tensor(tensor);
  const nb::capsule owner(kept, [](void* owned) noexcept { delete static_cast<Tensor*>(owned); });
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  return nb::ndarray<nb::numpy>(kept->mutable_data<char>(), shape.size(), shape.data(), owner, nullptr,
                                dlpack_type(tensor.dtype()))
      .cast();
}

}  // namespace ingot::python
