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

template <class Op>
DEVICE void reduce_tiles(const Buffers& buffers, const Plan& plan) {
  typedef typename Op::Type T;
  alignas(line_bytes) __shared__ SharedTile shared;
  const Tiling& tiling = plan.tiling;
  const Tile tile(plan);
  const Lanes lanes(plan.lane_bits);
  const i64 before = i64(tile.across) * plan.tile_outputs;
  const i64 first_output = tile.matrix * plan.length + before;
  const int outputs = int(smaller(plan.length - before, i64(plan.tile_outputs)));
  const Place corner = locate_output(plan, first_output);

  typename Op::Word origin = 0;
  typename Op::Acc acc = Op::identity();
#pragma unroll 1
  for (u32 number = blockIdx.y;; number += gridDim.y) {
    const Item item = locate_item(plan, number);
    const u32 piece = u32(item.along);
    const Box box = tiling.boxes[(outputs < plan.tile_outputs) + 2 * (piece + 1 == u32(plan.lead.size))];
    const char* input = buffers.input + (corner.offset + item.run.offset + piece * u64(plan.lead.stride));
    start_copying<T>(shared, plan, box, input, Span(buffers, plan));
    // A variance needs the same origin in every box, so that comes from the input itself.
    if (Op::is_centred && plan.items > 1 && number == blockIdx.y && lanes.group < outputs)
      origin = load_element<T>(plan, buffers.input + locate_output(plan, first_output + lanes.group).offset);
    finish_copying();
    const bool last = number + gridDim.y >= u32(plan.items);
    if (last) let_next_kernel_start();
    if (sizeof(T) <= 2) decode_tile(shared, plan);

    const TileAddress start = address_of(shared) + misalignment<line_bytes>(input);
    if (tiling.listed) return Listed<Op>().reduce(buffers, plan, start, corner.position, outputs);
    const i64 index = item.run.position + piece * plan.lead.step;
#pragma unroll 1
    for (int output = lanes.group; output - lanes.group < outputs; output += lanes.groups) {
      const int numbers[1] = {output};
      Slot slots[1];
      find_slots(slots, tiling, numbers);
      if (output < outputs) {
        if (Op::is_centred && plan.items == 1) origin = pick<T>(plan, start + slots[0].offset);
        add_share<Op>(acc, plan, box, start + slots[0].offset, index, lanes, Op::padding(plan, origin));
      }
      if (!last) break;
      if (lanes.count > 1) acc = block_reduce<Op>(acc, lanes.count);
      if (lanes.lane == 0 && output < outputs)
        deliver<Op>(buffers, plan, first_output + output, corner.position + slots[0].position, acc);
      acc = Op::identity();
    }
    if (last) break;
    __syncthreads();  // the next box overwrites this one
  }
  finish_splits<Op>(buffers, plan, first_output, outputs);
}
