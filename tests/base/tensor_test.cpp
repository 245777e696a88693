#include <cmath>

#include "core/base/file.h"
#include "core/base/minifloat.h"
#include "core/base/tensor_file.h"
#include "core/support/process.h"
#include "tests/helpers.h"

namespace ingot::test {

TEST_CASE("every finite minifloat survives a round trip") {
  for (int code = 0; code < kDTypeCount; ++code) {
    const auto dtype = static_cast<DType>(code);
    if (!is_float(dtype) || size_of(dtype) > 2) continue;
    int changed = 0;
    for (uint32_t bits = 0; bits < 1U << info(dtype).bits; ++bits) {
      const double value = decode_minifloat(dtype, bits);
      changed += !std::isnan(value) && encode_minifloat(dtype, value) != bits ? 1 : 0;
    }
    CAPTURE(code);
    CHECK(changed == 0);
  }
}

TEST_CASE("minifloats have the limits and ties that their specifications give") {
  CHECK(largest_minifloat(DType::f16) == 65504);
  CHECK(largest_minifloat(DType::f8e4m3fn) == 448);
  CHECK(largest_minifloat(DType::f8e4m3fnuz) == 240);
  CHECK(largest_minifloat(DType::f8e5m2) == 57344);
  CHECK(largest_minifloat(DType::f4e2m1) == 6);
  CHECK(encode_minifloat(DType::f16, 2049) == encode_minifloat(DType::f16, 2048));
  CHECK(encode_minifloat(DType::f16, 2051) == encode_minifloat(DType::f16, 2052));
  CHECK(std::isinf(decode_minifloat(DType::f16, encode_minifloat(DType::f16, 65520))));
}

TEST_CASE("tensors of every type survive a file") {
  const TemporaryFolder folder;
  for (int code = 0; code < kDTypeCount; ++code) {
    const Tensor tensor = Tensor::of_integers(static_cast<DType>(code), {1, 5}, Ints{1, -2, 0, 4, -1});
    const Tensor read = read_tensor(write_tensor(folder.path() / "t", tensor));
    CHECK(describe(read) == describe(tensor));
    CHECK(read.bytes() == tensor.bytes());
  }
}

TEST_CASE("sizes that overflow are refused") {
  CHECK(status_of([] { element_count(Ints{INT64_MAX, 2}); }) == Status::invalid);
  CHECK(status_of([] { element_count(Ints{0, -1}); }) == Status::invalid);
}

TEST_CASE("an output that is not committed leaves the earlier file and nothing else") {
  const TemporaryFolder folder;
  write_file(folder.path() / "out", "earlier");
  OutputFile(folder.path() / "out").write("later");
  CHECK(MappedFile(folder.path() / "out").bytes() == "earlier");
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
}

}  // namespace ingot::test
