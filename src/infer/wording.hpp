// Pieces of messages about names and types.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "infer/value.hpp"

namespace dimwise::infer {

/// "a, b and c" with " and "; a long list ends in a count of the rest.
std::string join_words(std::span<const std::string_view> words, std::string_view last_separator);

/// " (did you mean 'batch'?)" if a candidate is close to `name`, else "".
std::string did_you_mean(std::string_view name, std::span<const std::string_view> candidates);

/// "float32", or "sequence of float32".
std::string type_text(TypeKind kind, DType dtype);

/// Whether the word is one of a list's, which blanks separate.
bool is_listed(std::string_view word, std::string_view list);

}  // namespace dimwise::infer
