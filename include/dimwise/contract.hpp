// Shape contracts: one line states a shape, checks it and names its parts. See docs/contracts.md.
//
//     using namespace dimwise::literals;
//     auto d = dimwise::match<"b (h p) (w p) c">(x, "p"_d = 7);
//     auto [b, h, w] = d.get<"b", "h", "w">();
//     DIMWISE_EVERY_NTH(dimwise::match<"(b h w) p p c">(y, d));
#pragma once

#include "dimwise/contract/adapter.hpp"
#include "dimwise/contract/every_nth.hpp"
#include "dimwise/contract/match.hpp"
#include "dimwise/contract/runtime.hpp"
