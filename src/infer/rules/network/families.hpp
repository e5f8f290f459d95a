// The families of neural-network operators, one for each file here.
#pragma once

#include "infer/rule_table.hpp"

namespace dimwise::infer::network {

inline constexpr std::string_view nchwc_domain = "com.microsoft.nchwc";

void add_convolution_rules(RuleTable& table);
void add_einsum_rule(RuleTable& table);
void add_matmul_rules(RuleTable& table);
void add_normalization_rules(RuleTable& table);
void add_pooling_rules(RuleTable& table);
void add_quantization_rules(RuleTable& table);
void add_recurrent_rules(RuleTable& table);
void add_resize_rules(RuleTable& table);
void add_signal_rules(RuleTable& table);
void add_training_rules(RuleTable& table);
void add_vision_rules(RuleTable& table);

}  // namespace dimwise::infer::network
