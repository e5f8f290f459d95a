// Tests of rules as tables: one row for each behaviour, checked as formulas and then again at a
// grid of concrete sizes, where results and refusals must agree with the formulas.
//
//   TEST(Concat, JoinsSizes) {
//     check_rows({
//         {"Concat<axis=1>", {"[b, past, 8]", "[b, seq, 8]"}, "[b, past + seq, 8]"},
//         {"Concat<axis=0>", {"[2, h]", "[3, 2*(h//2)]"}, "[5, h]", needs("h % 2 == 0")},
//         {"Concat<axis=0>", {"[2, 4]", "[3, 5]"}, fails("agree on axis 1")},
//     });
//   }
//
// An operator is `domain.Name@opset<attributes>`; only the name is needed, and the opset defaults
// to the newest. Attributes:
//
//   axis=1  alpha=0.5  mode=reflect  equation='ij,jk->ik'  to=int64 (a type's number)
//   pads=[1, 1]  scales=[1.0, 2.0]  names=['a', 'b']  value=tensor({3})  type=type([2])
//
// A value, as an input or as an expected output. Names in formulas are sizes of at least 1.
//
//   [b, 2*h, 8]             float32 as an input, any type as an output
//   int64[b, ?]             a type, and an unknown size
//   [...]  int64[...]       unknown rank
//   int32[2, 1] = {4, n}    with elements; if all are numbers, an input is an initializer
//   {0, -1}  {b, ?}  {0.5}  1-D with elements: int64, or float32 if one has a decimal point
//   3  n - 1  0.5           a scalar, likewise
//   int64[n] in 0..n - 1    bounds that the elements attain; ` step 1` may follow
//   int64[n] within 0..9    mere bounds; either may be `?`
//   seq([b, 3], n)          a sequence: every item, and the length; an expected item's sizes
//                           may mention its `position`
//   seq{[b, 3], [b, 4]}     a sequence, item by item
//   optional([b], 1)        what it holds, and whether it is full
//   map(int64, [])          keys and values
//   ""                      left out
//
// An expected output is checked only as far as it is stated, so elements and bounds are optional.
// There, a size or an element may also be `_` (anything), `data` (depends on contents) or
// `data(low, high)` (with these bounds), and a whole output may be `_`. Formulas are compared by
// meaning: they are identical, or equal at all accepted sizes of the grid.
//
// Instead of one operator, a row may hold a graph. Its inputs and outputs are then named:
//
//   {"s = Shape(x); n = Gather(s, {0}); t = Concat<axis=0>(n, {-1}); y = Reshape(x, t)",
//    "x: [b, h, 4]", {"t: {b, -1}", "y: [b, 4*h]"}},
//
// An argument is a name, a constant as above, or nothing. Semicolons are optional. A body is
// `(inputs) => (outputs) { nodes }`, where a name may be declared as `name: int64[3, ?]`:
//
//   y = If<then_branch=() => (t) { t = Relu(x) }, else_branch=() => (e) { e = Neg(x) }>(c)
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <source_location>

namespace dimwise::rule_test {

/// One more thing that a row states. What it does not state must not happen: no condition, no
/// caution, no warning, no error, and no node that is not modelled in full.
struct Clause {
  enum class Kind : std::uint8_t {
    none,
    needs,
    cautions,
    fails,
    warns,
    unknown,
    sizes,
    assuming,
    outputs,
  };

  Kind kind = Kind::none;
  const char* text = "";
  int count = 0;
};

/// All conditions together mean this; join several with `and`.
constexpr Clause needs(const char* condition) { return {Clause::Kind::needs, condition}; }
/// All cautions together mean this, at the sizes that meet the conditions.
constexpr Clause cautions(const char* condition) { return {Clause::Kind::cautions, condition}; }
/// An error whose message holds this text.
constexpr Clause fails(const char* text) { return {Clause::Kind::fails, text}; }
/// A warning whose message holds this text.
constexpr Clause warns(const char* text) { return {Clause::Kind::warns, text}; }
/// The rule gives up, or says that it is incomplete, for a reason that holds this text.
constexpr Clause unknown(const char* reason = "") { return {Clause::Kind::unknown, reason}; }
/// Ranges other than "at least 1", as in "past=0.., n=4..64".
constexpr Clause sizes(const char* ranges) { return {Clause::Kind::sizes, ranges}; }
/// A fact to start from.
constexpr Clause assuming(const char* condition) { return {Clause::Kind::assuming, condition}; }
/// How many outputs the node has, where the row expects none.
constexpr Clause outputs(int count) { return {Clause::Kind::outputs, "", count}; }

/// One text or a list of them; in place of the outputs, also a clause such as `fails`.
struct Texts {
  constexpr Texts(const char* text) : items{text}, count(1) {}
  constexpr Texts(std::initializer_list<const char*> texts) {
    for (const char* text : texts) items.at(count++) = text;
  }
  constexpr Texts(Clause instead) : clause(instead) {}

  std::array<const char*, 20> items{};
  std::size_t count = 0;
  Clause clause;
};

struct Row {
  constexpr Row(const char* nodes, Texts given, Texts expected, Clause first = {},
                Clause second = {}, Clause third = {}, Clause fourth = {},
                std::source_location where = std::source_location::current())
      : program(nodes),
        inputs(given),
        outputs(expected),
        clauses{expected.clause, first, second, third, fourth},
        location(where) {}

  const char* program;
  Texts inputs;
  Texts outputs;
  std::array<Clause, 5> clauses;
  std::source_location location;
};

/// Adds a GoogleTest failure, at the row's own line, for each row that does not hold.
void check_rows(std::initializer_list<Row> rows);

}  // namespace dimwise::rule_test
