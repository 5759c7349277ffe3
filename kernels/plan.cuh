// What the host tells a kernel. The launch planner reads the layout of Plan and its parts from this file.
#pragma once
#include "results.cuh"

struct Buffers {
  const char* input;  // the view's lowest element
  Output output;
  void* workspace;  // split reductions: zeroed counters, then partial results. Scaling: the factors.
};

// What is made of the accumulator at the end, so that several operations share a kernel.
enum Finish {
  finish_value,
  finish_mean,
  finish_truth,
  finish_variance,
  finish_std,
  finish_norm,
  finish_factor
};

struct Dim {
  i64 size;
  i64 stride;  // in the input, in bytes
  i64 step;    // in the output for a kept axis; in argmax's index for a reduced one
  u64 magic;   // with `shift`, divides by `size`
  u32 narrow_magic;
  int shift;
};

// The part of the input that a block of `tiles` holds at one time.
struct Box {
  int width;  // in bytes
  int rows;
  int layers;
  int run;    // elements of one output along the innermost loop
  int folds;  // runs of one output
};

// Turns the number of an element, counted through up to three axes, into a sum of their strides.
struct Jumps {
  int each;
  int second;  // added each time that the first axis wraps around
  int third;
};

// How a lane takes its elements from a tile.
enum Reading {
  read_singly,
  read_packed,   // a run is contiguous, and read as vectors
  read_aligned,  // the same, where each run starts a vector
  read_words     // the listed places are those of whole words, and four of them make a vector
};

// See tiles.cuh.
struct Tiling {
  Box boxes[4];    // whole; of the last tile; of the last piece; of both
  i64 reach;       // of the whole box in the input, in bytes
  i64 row_stride;  // in the input
  i64 layer_stride;
  int row_pitch;  // in shared memory
  int layer_pitch;
  u32 rows_magic;
  int segments;  // of a row; see tile_copy.cuh
  u32 segments_magic;
  int used_bytes;
  int kept_rank;
  u32 second_magic;  // with __umulhi, divides by the size of the first kept axis
  u32 third_magic;   // the same for the product of the first two
  Jumps offsets;     // of the outputs' first elements, in shared memory
  Jumps positions;   // of the outputs
  int is_in_order;   // each output's position is its number
  int run_stride;
  u32 fold_magic;
  Jumps folds;
  int run_lane_bits;       // 2^run_lane_bits of an output's lanes share a run, and the others take other runs
  int reading;             // a Reading
  int listed;              // how many `places` there are, if a thread takes whole reductions
  int places[max_listed];  // of an output's elements or words, from its first, in argmax's order
};

// See overlap.cuh.
struct Prefetch {
  int blocks;  // the first so many take part
  int chunks_per_block;
  int chunk_bytes;
  int spread;   // one chunk in so many is fetched
  Dim axes[3];  // these count the chunks, the fastest first
};

struct Plan {
  // Each word read becomes (word & keep) ^ flip. That turns min into max, signed integers into
  // unsigned ones, and any and all into max and min. Both patterns repeat to fill 64 bits.
  u64 keep;
  u64 flip;
  i64 count;  // elements behind each output
  double inverse_count;
  double parameter;  // variance: 1 / (count - ddof). Factor: the largest norm allowed.
  i64 span;          // bytes from the lowest element of the view to the end of its highest
  i64 first_output;
  i64 first_index;
  i64 outputs;
  i64 items;   // the loop over the reduced axes ends here
  i64 length;  // of a run or a slice; each kernel says in what unit
  i64 pitch;   // bytes between the rows of a window
  int finish;
  int lane_bits;     // 2^lane_bits neighbouring threads share an output
  int tile_outputs;  // outputs of one block
  int splits;
  int finish_lane_bits;  // as lane_bits, for combining the splits
  int two_launches;      // the second combines the splits
  int window_rows;
  int window_pitch;
  u32 window_magic;  // divides by window_pitch
  int narrow;        // items and outputs can be counted in 31 bits, which is much quicker
  int streams_output;
  int output_itemsize;
  int fold;  // the size of one more short reduced axis, which lies within a row of the window
  int reduced_rank;
  int kept_rank;
  Prefetch prefetch;
  Tiling tiling;
  Dim tiles_across;    // counts the tiles along the axis that is cut into tiles
  Dim lead;            // the innermost loop; each kernel says what it counts
  Dim dims[max_dims];  // the reduced axes, then the kept ones, the fastest first in each
};

DEVICE bool is_variance(const Plan& plan) {
  return plan.finish == finish_variance || plan.finish == finish_std;
}

// Both take numbers below half their type's range.
DEVICE u32 divide(u32 number, const Dim& by) {
  return (__umulhi(number, by.narrow_magic) + number) >> by.shift;
}
DEVICE u64 divide(u64 number, const Dim& by) { return (__umul64hi(number, by.magic) + number) >> by.shift; }

// Exact while number * divisor < 2^31.
DEVICE int divide_small(int number, u32 magic) { return int(__umulhi(u32(number) * 2, magic)); }

struct Place {
  i64 offset;    // sum of strides
  i64 position;  // sum of steps
};

// Where the `number`th element of dims[first .. first + rank) is. The rank is at least 1.
template <class Count>
DEVICE Place locate(const Plan& plan, int first, int rank, Count number) {
  Place place = {0, 0};
  const int last = first + rank - 1;
#pragma unroll 1
  for (int d = first; d < last; ++d) {
    const Count rest = divide(number, plan.dims[d]);
    const i64 coordinate = number - rest * Count(plan.dims[d].size);
    place.offset += coordinate * plan.dims[d].stride;
    place.position += coordinate * plan.dims[d].step;
    number = rest;
  }
  place.offset += i64(number) * plan.dims[last].stride;
  place.position += i64(number) * plan.dims[last].step;
  return place;
}

DEVICE Place locate_output(const Plan& plan, i64 number) {
  Place place = plan.narrow ? locate(plan, plan.reduced_rank, plan.kept_rank, u32(number))
                            : locate(plan, plan.reduced_rank, plan.kept_rank, u64(number));
  place.position += plan.first_output;
  return place;
}

// An item of the loop over the reduced axes: the `along`th of the run at `run`.
struct Item {
  i64 along;
  Place run;
};

template <class Count>
DEVICE Item locate_item(const Plan& plan, Count number) {
  Item item = {i64(number), {0, 0}};
  if (plan.reduced_rank > 0) {
    const Count run = divide(number, plan.lead);
    item = Item{i64(number - run * Count(plan.lead.size)), locate(plan, 0, plan.reduced_rank, run)};
  }
  item.run.position += plan.first_index;
  return item;
}

DEVICE Item locate_item(const Plan& plan, i64 number) {
  const bool is_wide = plan.reduced_rank == 0 || !plan.narrow;
  return is_wide ? locate_item(plan, u64(number)) : locate_item(plan, u32(number));
}

// Which of the `plan.tiles_across` tiles this block has, and of which matrix.
struct Tile {
  u32 matrix, across;

  DEVICE explicit Tile(const Plan& plan)
      : matrix(divide(u32(blockIdx.x), plan.tiles_across)),
        across(blockIdx.x - matrix * u32(plan.tiles_across.size)) {}
};
