// The steps of ONNX Runtime's optimizer that change which large tensors exist, in its order.
#pragma once

#include "cost/session/graph.hpp"

namespace dimwise::session {

/// Joins chains of nodes, and nodes between a DequantizeLinear and a QuantizeLinear.
void fuse(Graph& graph);

/// Runs in float32 what has no kernel for float16.
void widen_halves(Graph& graph);
/// Moves the channels of quantized convolutions to the end.
void put_channels_last(Graph& graph);
/// Keeps the images between convolutions in blocks of this many channels. False if there are none.
bool block_channels(Graph& graph, std::int64_t block);

}  // namespace dimwise::session
