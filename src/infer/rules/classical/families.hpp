// The families of classical machine-learning operators, one for each file here.
#pragma once

#include "infer/rule_table.hpp"

namespace dimwise::infer::classical {

void add_feature_rules(RuleTable& table);
void add_predictor_rules(RuleTable& table);
void add_text_rules(RuleTable& table);

}  // namespace dimwise::infer::classical
