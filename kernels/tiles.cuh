// The general walk. The block copies a box of the input into shared memory, and a group of lanes for each
// output picks its elements from there. So memory is read in whole lines, whatever the shape of the view.
//
// A box spans up to three kept axes and three reduced ones, and the slowest of each kind may be cut. The
// kept one is cut into tiles, one for each block; `plan.length` outputs make one line of tiles. The reduced
// one is cut into pieces, which the lead axis counts. An item is one box. If there are several, a tile has
// at most one output for each group of lanes, so that the accumulators can stay in registers.
#pragma once
#include "splits.cuh"
#include "tile_lists.cuh"

struct FoundTile {
  Place corner;
  i64 first_output;
  int outputs;
};

DEVICE FoundTile find_tile(const Plan& plan) {
  const Tile tile(plan);
  const i64 before = i64(tile.across) * plan.tile_outputs;
  const i64 first_output = tile.matrix * plan.length + before;
  const int outputs = int(smaller(plan.length - before, i64(plan.tile_outputs)));
  return FoundTile{locate_output(plan, first_output), first_output, outputs};
}

DEVICE FoundBox find_box(const Buffers& buffers, const Plan& plan, const FoundTile& tile, u32 number) {
  const Item item = locate_item(plan, number);
  const u32 piece = u32(item.along);
  FoundBox found;
  found.corner = buffers.input + (tile.corner.offset + item.run.offset + piece * u64(plan.lead.stride));
  found.index = item.run.position + piece * plan.lead.step;
  found.box = plan.tiling.boxes[(tile.outputs < plan.tile_outputs) + 2 * (piece + 1 == u32(plan.lead.size))];
  const char* first_vector = found.corner - misalignment<vector_bytes>(found.corner);
  found.is_inside = Span(buffers, plan).holds(first_vector, plan.tiling.reach + 2 * vector_bytes);
  return found;
}

template <class Op>
DEVICE void reduce_tiles(const Buffers& buffers, const Plan& plan) {
  typedef typename Op::Type T;
  alignas(line_bytes) __shared__ SharedTile shared;
  __shared__ FoundTile tile;
  __shared__ FoundBox found_boxes[2];  // the present one and the next take turns
  const Tiling& tiling = plan.tiling;
  const Lanes lanes(plan.lane_bits);
  // One thread finds the tile and its boxes. If every warp did so, narrow elements would be much slower.
  if (threadIdx.x == 0) {
    tile = find_tile(plan);
    found_boxes[0] = find_box(buffers, plan, tile, blockIdx.y);
  }

  typename Op::Word origin = 0;
  typename Op::Acc acc = Op::identity();
#pragma unroll 1
  for (u32 number = blockIdx.y, turn = 0;; number += gridDim.y, turn ^= 1) {
    __syncthreads();  // the box is found, and the one before it has been read
    const FoundBox& found = found_boxes[turn];
    start_copying<T>(shared, plan, found, Span(buffers, plan));
    const bool last = number + gridDim.y >= u32(plan.items);
    if (!last && threadIdx.x == 0) found_boxes[turn ^ 1] = find_box(buffers, plan, tile, number + gridDim.y);
    const int outputs = tile.outputs;
    // A variance needs the same origin in every box, so that comes from the input itself.
    if (Op::is_centred && plan.items > 1 && number == blockIdx.y && lanes.group < outputs)
      origin =
          load_element<T>(plan, buffers.input + locate_output(plan, tile.first_output + lanes.group).offset);
    finish_copying();
    if (last) let_next_kernel_start();
    if (sizeof(T) <= 2) decode_tile(shared, plan);

    const TileAddress start = address_of(shared) + misalignment<line_bytes>(found.corner);
    if (tiling.listed) return Listed<Op>().reduce(buffers, plan, start, tile.corner.position, outputs);
#pragma unroll 1
    for (int output = lanes.group; output - lanes.group < outputs; output += lanes.groups) {
      if (output < outputs) {
        const TileAddress first = start + add_up_jumps(tiling, tiling.offsets, output);
        if (Op::is_centred && plan.items == 1) origin = pick<T>(plan, first);
        add_share<Op>(acc, plan, found.box, first, found.index, lanes, Op::padding(plan, origin));
      }
      if (!last) break;
      if (lanes.count > 1) acc = block_reduce<Op>(acc, lanes.count);
      if (lanes.lane == 0 && output < outputs) {
        const int position = tiling.is_in_order ? output : add_up_jumps(tiling, tiling.positions, output);
        deliver<Op>(buffers, plan, tile.first_output + output, tile.corner.position + position, acc);
      }
      acc = Op::identity();
    }
    if (last) break;
  }
  finish_splits<Op>(buffers, plan, tile.first_output, tile.outputs);
}
