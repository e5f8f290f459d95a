// Guesses how a value that a Loop carries changes from pass to pass, and checks the guess.
#pragma once

#include <cstdint>
#include <vector>

#include "infer/site.hpp"
#include "symbolic/arena.hpp"

namespace dimwise::infer {

/// A claim about every pass that is true of the first. It holds by induction once `confirm` finds
/// that the body turns the claim for one pass into the claim for the next.
class Carried {
 public:
  Carried(Site& site, Value initial);

  /// The value at the start of a pass. Sizes that follow no pattern become new symbols.
  Value at(Expr pass);
  /// Compares with what the body made of `at(counter)`. False if the claim had to be weakened.
  /// Symbols from `first_local` on arose within the pass.
  bool confirm(const Value& made, Expr counter, sym::SymbolId first_local);
  /// Gives up every claim but the type.
  void abandon();
  /// Whether every size and element follows a formula.
  [[nodiscard]] bool is_exact() const;

 private:
  /// How one size or element develops. Each pattern is tried when the one before it fails.
  enum class Pattern : std::uint8_t { fixed, stepping, settling, growing, free };
  struct Slot {
    Pattern pattern = Pattern::fixed;
    Expr first;
    Expr second;  ///< on the second pass
    bool is_size = true;
  };

  void start_from(const Value& initial);
  [[nodiscard]] static Expr formula(const Slot& slot, Expr pass);
  static bool confirm_slot(Slot& slot, Expr given, Expr made, Expr counter,
                           sym::SymbolId first_local);
  bool confirm_items(const Value& made, Expr counter, sym::SymbolId first_local);

  Site* site_;
  Value form_;
  std::vector<Slot> slots_;
  /// What `at` last gave for each slot.
  std::vector<Expr> given_;
  bool has_guessed_items_ = false;
  bool is_abandoned_ = false;
};

}  // namespace dimwise::infer
