// Operators on strings.
#include <algorithm>

#include "infer/rules/classical/families.hpp"
#include "infer/rules/network/operands.hpp"

namespace dimwise::infer::classical {
namespace {

using network::set_type;

void regex_full_match(Site& site) { site.set_output(0, site.shape(0)); }

void string_concat(Site& site) { site.set_output(0, site.broadcast(site.shape(0), site.shape(1))); }

void string_normalizer(Site& site) {
  Shape words = site.shape(0, 1, 2);
  if (words.rank() == 2) site.require(words[0] == 1, "needs a single row of words");
  site.require(words.back() >= 1, "needs at least one word");
  // If every word is dropped, one empty string remains.
  if (!site.texts("stopwords").empty() && !words.back().is(1)) {
    words.back() = site.data_size("words", 1, words.back());
  }
  site.set_output(0, words);
}

void string_split(Site& site) {
  Shape x = site.shape(0, 0, max_rank - 1);
  site.set_output(1, x);
  const std::int64_t splits = site.integer("maxsplit", -1);
  const Expr most = splits >= 0 ? Expr(splits) + 1 : Expr::unknown();
  x.push_back(x.count().is(0) ? 0 : site.data_size("pieces", 0, most));
  site.set_output(0, x);
}

/// The pool has the 1-grams, then the 2-grams and so on, each from the place in `ngram_counts`.
void check_pool(Site& site) {
  const auto starts = site.integers("ngram_counts");
  const auto size =
      std::ssize(site.integers("pool_int64s")) + std::ssize(site.texts("pool_strings"));
  std::int64_t grams = 0;
  bool is_whole = true;
  for (std::int64_t n = 1; n <= std::ssize(starts) && is_whole; ++n) {
    const std::int64_t end = n < std::ssize(starts) ? starts[n] : size;
    is_whole =
        0 <= starts[n - 1] && starts[n - 1] <= end && end <= size && (end - starts[n - 1]) % n == 0;
    if (is_whole) grams += (end - starts[n - 1]) / n;
  }
  site.refuse(!is_whole || grams > std::ssize(site.integers("ngram_indexes")),
              "needs a pool of whole n-grams, and an index for each");
  const std::int64_t longest = site.integer("max_gram_length");
  site.refuse(longest < site.integer("min_gram_length") || longest > std::ssize(starts),
              "needs lengths that its pool has");
}

void tf_idf_vectorizer(Site& site) {
  const auto indexes = site.integers("ngram_indexes");
  if (indexes.empty() || *std::min_element(indexes.begin(), indexes.end()) < 0) {
    site.fail("needs ngram_indexes, none of them negative");
  }
  check_pool(site);
  Shape x = site.shape(0, 1, 2);
  if (x.rank() == 2) site.require_for_kernel(x[0] >= 1, "needs at least one row");
  x.back() = Expr(*std::max_element(indexes.begin(), indexes.end())) + 1;
  site.set_output(0, x);
}

void tokenizer(Site& site) {
  set_type(site, 0, DType::string);
  Shape x = site.shape(0, 1, 2);
  switch (sym::decide(x.count() == 0)) {
    case sym::Truth::no: x.push_back(site.data_size("tokens", 0, Expr::unknown())); break;
    case sym::Truth::yes: x.back() = 0; break;
    case sym::Truth::unknown: site.give_up("adds an axis only if its input is not empty");
  }
  site.set_output(0, x);
}

void murmur_hash3(Site& site) {
  set_type(site, 0, site.integer("positive", 1) == 1 ? DType::uint32 : DType::int32);
  site.set_output(0, site.shape(0));
}

}  // namespace

void add_text_rules(OperatorTable& table) {
  table.add(domain::onnx, "RegexFullMatch", regex_full_match, no_products, no_traits);
  table.add(domain::onnx, "StringConcat", string_concat, no_products, no_traits);
  table.add(domain::onnx, "StringNormalizer", string_normalizer, no_products, sizes_from(0));
  table.add(domain::onnx, "StringSplit", string_split, no_products, sizes_from(0));
  table.add(domain::onnx, "TfIdfVectorizer", tf_idf_vectorizer, no_products, no_traits);
  table.add(domain::microsoft, "MurmurHash3", murmur_hash3, no_products, no_traits);
  table.add(domain::microsoft, "Tokenizer", tokenizer, no_products, sizes_from(0));
}

}  // namespace dimwise::infer::classical
