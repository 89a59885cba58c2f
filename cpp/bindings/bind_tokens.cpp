#include <numeric>

#include "bindings/members.hpp"
#include "gemcore/classify/token_model.hpp"
#include "gemcore/classify/tokens.hpp"

namespace gemcore {
namespace {

using TokenState = std::tuple<Array<float>, Array<Index>, Array<float>, Array<Index>, Array<Index>>;

constexpr Index kEntryFields = sizeof(TokenEntry) / sizeof(Index);

// The index is made here, and so can be trusted.
py::capsule token_member(TokenState state, Index width, Index classes) {
  auto& [input_weights, input_seen, weights, entries, used] = state;
  const Index room = entries.size() / kEntryFields, outputs = outputs_for(classes);
  const Index inputs = room > 0 ? width + 1 : 0;
  require((room == 0 || std::has_single_bit<std::size_t>(room)) && room < (1 << 30) &&
              has_shape(input_weights, {inputs, kWeightParts, outputs}) &&
              input_seen.size() == inputs && has_shape(weights, {room, kWeightParts, outputs}) &&
              used.size() == 1 && 0 <= *used.data() && *used.data() <= room,
          "the token model's arrays do not fit together");
  Array<std::int32_t> index(2 * room);
  std::fill_n(index.mutable_data(), index.size(), 0);
  const TokenModel model{input_weights.mutable_data(),
                         weights.mutable_data(),
                         reinterpret_cast<TokenEntry*>(entries.mutable_data()),
                         index.mutable_data(),
                         room,
                         used.mutable_data(),
                         input_seen.mutable_data()};
  index_tokens(model);
  const Member member{kTokenOpinions, 0, std::bind_front(run_token_model, model)};
  return member_capsule(member, width, classes, py::make_tuple(state, index));
}

std::pair<Index, Index> count_in(py::handle any_rows) {
  const auto rows = as_array<double>(any_rows);
  return count_tokens({rows.data(), static_cast<std::size_t>(rows.size())});
}

}  // namespace

void bind_tokens(py::module_& module) {
  export_constants(module, {{"HASH_BITS", kHashBits},
                            {"COLUMN_BITS", kColumnBits},
                            {"KEY_BITS", kKeyBits},
                            {"WEIGHT_PARTS", kWeightParts},
                            {"VARIANCE", kVariance}});
  module.attr("PRIOR_VARIANCE") = kPriorVariance;
  module.def("token_member", &token_member, "model"_a.noconvert(), "width"_a, "classes"_a);
  module.def("count_tokens", &count_in, "rows"_a);
}

}  // namespace gemcore
