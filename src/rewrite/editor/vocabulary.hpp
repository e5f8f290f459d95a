// The operators of the nodes that rewrites add.
#pragma once

#include <string_view>

namespace dimwise::rewrite::ops {

inline constexpr std::string_view add = "Add";
inline constexpr std::string_view sub = "Sub";
inline constexpr std::string_view mul = "Mul";
inline constexpr std::string_view div = "Div";
inline constexpr std::string_view mod = "Mod";
inline constexpr std::string_view min = "Min";
inline constexpr std::string_view max = "Max";
inline constexpr std::string_view both = "And";
inline constexpr std::string_view either = "Or";
inline constexpr std::string_view negation = "Not";
inline constexpr std::string_view equal = "Equal";
inline constexpr std::string_view less = "Less";
inline constexpr std::string_view reduce_sum = "ReduceSum";
inline constexpr std::string_view tile = "Tile";
inline constexpr std::string_view cast = "Cast";
inline constexpr std::string_view compress = "Compress";
inline constexpr std::string_view concat = "Concat";
inline constexpr std::string_view constant = "Constant";
inline constexpr std::string_view gather = "Gather";
inline constexpr std::string_view identity = "Identity";
inline constexpr std::string_view reshape = "Reshape";
inline constexpr std::string_view empty_sequence = "SequenceEmpty";
inline constexpr std::string_view shape = "Shape";
inline constexpr std::string_view slice = "Slice";
inline constexpr std::string_view range = "Range";
inline constexpr std::string_view where = "Where";
inline constexpr std::string_view expand = "Expand";
inline constexpr std::string_view transpose = "Transpose";
inline constexpr std::string_view gather_nd = "GatherND";
inline constexpr std::string_view unsqueeze = "Unsqueeze";

}  // namespace dimwise::rewrite::ops
