// The stages after a classifier.
#include <algorithm>
#include <array>

#include "core/route/stages.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::route {
namespace {

size_t scores_among(const Outputs& outputs, const std::string& wanted) {
  if (!wanted.empty()) return index_of(wanted, names_of(outputs), "--score-output");
  const auto may_be_scores = [](const Named& each) { return is_float(each.value.dtype()) && each.value.rank() > 0; };
  if (std::ranges::count_if(outputs, may_be_scores) != 1)
    invalid("name the output that holds the scores with --score-output; the outputs are {}", join(names_of(outputs)));
  return std::ranges::find_if(outputs, may_be_scores) - outputs.begin();
}

}  // namespace

bool is_softmax(const Value& scores) {
  const Value* value = &scores;
  const std::array keep_values{&op::reshape, &op::transpose, &op::cast, &op::quantize, &op::dequantize};
  while (value->producer != nullptr && std::ranges::count(keep_values, value->producer->op) > 0)
    value = value->producer->inputs[0];
  return produced_by(value, op::softmax) != nullptr;
}

void refuse_second_softmax(const std::string& output) {
  invalid("--softmax: output {} is a softmax already, and a second would flatten its probabilities; leave the flag out",
          display(output));
}

Val label_text(Val classes, const Dim& class_count, const std::vector<std::string>& labels, const Recorder& recorder) {
  if (class_count != std::ssize(labels))
    invalid("--labels has {} labels, and the model has {} classes", labels.size(), class_count.text());
  recorder.begin({"labels", "classes", fmt::format("{} names", labels.size())});
  const int64_t width = std::max<int64_t>(std::ssize(std::ranges::max(labels, {}, &std::string::size)), 1);
  Tensor table(DType::u8, {std::ssize(labels), width});
  for (int64_t row = 0; row < std::ssize(labels); ++row)
    std::ranges::copy(labels[row], table.mutable_data<char>() + row * width);
  return gather(recorder.builder.constant(table), classes, 0);
}

void classify(Outputs& outputs, const Request& request, const Recorder& recorder) {
  const auto place = outputs.begin() + static_cast<int64_t>(scores_among(outputs, request.score_output));
  const std::string name = place->name;
  Val scores = place->value;
  if (!is_float(scores.dtype()) || scores.rank() == 0)
    invalid("expected scores along the last axis of {}, found {}", display(name), scores.type().text());
  // A network that ends in a convolution gives [batch, classes, 1, 1].
  while (scores.rank() > 2 && scores.dim(-1) == 1) scores = squeeze(scores, -1);
  if (request.softmax) {
    if (is_softmax(*scores.value())) refuse_second_softmax(name);
    recorder.begin({"softmax", name, fmt::format("over {} classes", scores.dim(-1).text())});
    place->value = scores = softmax(scores);
  }
  if (request.top_k == 0) return;
  const Dim count = scores.dim(-1);
  if (count.bounds().max < request.top_k)
    invalid("--top-k {}: output {} has {} classes", request.top_k, display(name), count.text());
  recorder.begin({"top_k", name, fmt::format("the best {} of {}", request.top_k, count.text())});
  const Val classes = top_k(scores, request.top_k, true);
  const Dim rows = product(scores.shape(), 0, scores.rank() - 1);
  const Val starts = unsqueeze(iota(recorder.builder, rows) * recorder.builder.dim(count), 1);
  const Val best = gather(flatten(scores), reshape(classes, {rows, request.top_k}) + starts, 0);
  Outputs results{{"scores", reshape(best, classes.shape())}, {"classes", classes}};
  if (!request.labels.empty()) results.push_back({"labels", label_text(classes, count, request.labels, recorder)});
  outputs.insert(outputs.erase(place), results.begin(), results.end());
}

}  // namespace ingot::route
