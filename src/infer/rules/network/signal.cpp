// Fourier transforms, window functions and the mel filter bank.
#include "infer/rules/network/families.hpp"
#include "infer/rules/network/operands.hpp"

namespace dimwise::infer::network {
namespace {

/// The frequencies left when those that mirror others are dropped.
Expr one_sided(Expr length) { return sym::floor_div(length, 2) + 1; }

void require_real_or_complex(Site& site, Expr parts) {
  site.require(parts == 1 || parts == 2, "needs a last axis of 1 (real) or 2 (complex)");
}

void dft(Site& site) {
  Shape x = site.shape(0, 2, max_rank);
  if (x.rank() == 2 && site.surely_has(quirk::dft_takes_a_matrix_for_real)) {
    site.give_up("has no batch axis, and this release takes its parts for samples");
  }
  require_real_or_complex(site, x.back());
  site.caution_in(quirk::dft_takes_a_matrix_for_real, x.rank() > 2, "needs a batch axis");
  const bool is_one_sided = site.flag("onesided");
  const bool yields_real = is_one_sided && site.flag("inverse");
  if (is_one_sided && !yields_real)
    site.caution_in(release_1_32, x.back() == 1, "needs a real input for one side");
  if (yields_real) site.require(x.back() == 2, "needs a complex input to invert one side");
  x.back() = yields_real ? 1 : 2;

  const Expr given =
      site.has_input(2) ? site.scalar(2) : site.integer("axis", site.opset() < 20 ? 1 : -2);
  if (!given.is_constant()) {
    const bool keeps_sizes = !is_one_sided && !site.has_input(1);
    for (int axis = 0; axis < x.rank() - 1 && !keeps_sizes; ++axis) x[axis] = Expr::unknown();
    site.set_output(0, x);
    site.incomplete("takes its axis from a run-time input");
    return;
  }
  const int axis = site.wrap_axis(*given.value(), x.rank());
  if (axis == x.rank() - 1) site.fail("needs an axis other than the last, which holds the parts");

  const Expr samples = x[axis];
  Expr length = yields_real ? 2 * (samples - 1) : samples;
  if (site.has_input(1)) {
    length = site.scalar(1);
    site.require(length >= 1, "needs a positive dft_length");
  }
  site.require(length >= 0, "needs at least one frequency");
  x[axis] = is_one_sided && !yields_real ? one_sided(length) : length;
  site.require_for_kernel(samples >= 1 || x.count() == 0, "needs a signal that is not empty");
  site.caution_in(release_1_24, samples >= 1, "needs a signal that is not empty");
  site.set_output(0, x);
}

Expr frame_length(Site& site) {
  if (!site.has_input(2)) {
    if (!site.has_input(3)) site.fail("needs a window or a frame_length");
    return site.scalar(3);
  }
  const Expr window = site.has_rank(2) ? site.shape(2, 1, 2)[0] : Expr::unknown();
  if (!site.has_input(3)) return window;
  return site.agree(window, site.scalar(3), "needs a window as long as frame_length");
}

void stft(Site& site) {
  // PyTorch exports a real signal without its last axis.
  const int least_rank = site.has(quirk::stft_takes_a_matrix) ? 2 : 3;
  const Shape signal = site.has_rank(0) ? site.shape(0, least_rank, 3) : Shape::unknown(3);
  if (signal.rank() == 3) require_real_or_complex(site, signal[2]);
  const Expr step = site.scalar(1);
  const Expr length = frame_length(site);
  site.require(step >= 1, "needs a positive frame_step");
  site.require(length >= 1 || (length == 0 && signal[0] == 0), "needs frames that are not empty");
  site.require(signal[1] >= length, "needs a signal of at least one frame, {} samples", length);
  site.set_output(0, {signal[0], sym::floor_div(signal[1] - length, step) + 1,
                      site.flag("onesided", true) ? one_sided(length) : length, 2});
}

Expr size_input(Site& site, int i, std::string_view name) {
  const Expr size = site.scalar(i);
  site.require(size >= 0, "needs {} not to be negative", name);
  return size;
}

void window_function(Site& site) {
  set_type(site, 0, site.dtype("output_datatype", DType::float32));
  site.set_output(0, {size_input(site, 0, "its size")});
}

void mel_weight_matrix(Site& site) {
  set_type(site, 0, site.dtype("output_datatype", DType::float32));
  const Expr bins = size_input(site, 0, "num_mel_bins");
  site.set_output(0, {one_sided(size_input(site, 1, "dft_length")), bins});
  site.incomplete("also needs its edge frequencies to lie within the spectrum");
}

InputList listed_or_empty_size(const InferredNode& node) {
  const auto size = node.constants(0);
  return only_if(size && (node.is_constant_list(0) || has_size(*size, 0)), 0);
}

}  // namespace

void add_signal_rules(OperatorTable& table) {
  table.add(domain::onnx, {"BlackmanWindow", "HammingWindow", "HannWindow"}, window_function,
            no_products, sizes_from(0), listed_or_empty_size);
  table.add(domain::onnx, "DFT", dft, no_products, sizes_from(1, 2));
  table.add(domain::onnx, "MelWeightMatrix", mel_weight_matrix, no_products, sizes_from(0, 1));
  table.add(domain::onnx, "STFT", stft, no_products, sizes_from(1, 3));
}

}  // namespace dimwise::infer::network
