// The families of operators that make, move and combine tensors; each has a file of its name.
#pragma once

#include "infer/rule_table.hpp"

namespace dimwise::infer::tensor {

void add_unary_rules(RuleTable& table);
void add_binary_rules(RuleTable& table);
void add_generator_rules(RuleTable& table);
void add_reshaping_rules(RuleTable& table);
void add_slicing_rules(RuleTable& table);
void add_concat_rules(RuleTable& table);
void add_layout_rules(RuleTable& table);
void add_indexing_rules(RuleTable& table);
void add_selection_rules(RuleTable& table);
void add_reduction_rules(RuleTable& table);

}  // namespace dimwise::infer::tensor
