// Copying a box of the input into shared memory.
//
// A box is layers of rows, and a row is one stretch of the input, small gaps included. In shared memory
// the rows lie close together, at pitches that equal their strides modulo a cache line. So each row keeps
// its alignment, and is copied in aligned vectors however odd its address. Keeping only the alignment
// within a vector would be correct too, but is some 5% slower on an H100.
#pragma once
#include "block_reduce.cuh"
#include "vectors.cuh"

// The spare vectors are for a box that starts inside a line, and for reads that overshoot a run.
typedef Wide SharedTile[(tile_bytes + line_bytes) / vector_bytes + 2];

// Given a pointer instead, the compiler works out the tile's own address again for nearly every load.
#ifdef __CUDA_ARCH__
typedef u32 TileAddress;

DEVICE TileAddress address_of(SharedTile& tile) {
  u64 address;
  asm volatile("cvta.to.shared.u64 %0, %1;" : "=l"(address) : "l"(&tile));
  return u32(address);
}

template <class Word, class Bits>
DEVICE Word load_shared(TileAddress address) {
  u32 narrow = 0;
  u64 wide = 0;
  if (sizeof(Bits) == 1) asm volatile("ld.shared.u8 %0, [%1];" : "=r"(narrow) : "r"(address));
  if (sizeof(Bits) == 2) asm volatile("ld.shared.u16 %0, [%1];" : "=r"(narrow) : "r"(address));
  if (sizeof(Bits) == 4) asm volatile("ld.shared.u32 %0, [%1];" : "=r"(narrow) : "r"(address));
  if (sizeof(Bits) == 8) asm volatile("ld.shared.u64 %0, [%1];" : "=l"(wide) : "r"(address));
  return sizeof(Bits) == 8 ? Word(wide) : Word(narrow);
}

DEVICE Wide load_shared_vector(TileAddress address) {
  Wide vector;
  asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(vector.words[0]), "=r"(vector.words[1]), "=r"(vector.words[2]), "=r"(vector.words[3])
               : "r"(address));
  return vector;
}
#else
typedef u64 TileAddress;

DEVICE TileAddress address_of(SharedTile& tile) { return reinterpret_cast<u64>(&tile); }

template <class Word, class Bits>
DEVICE Word load_shared(TileAddress address) {
  return *reinterpret_cast<const Bits*>(address);
}

DEVICE Wide load_shared_vector(TileAddress address) { return *reinterpret_cast<const Wide*>(address); }
#endif

// A segment is some cache lines of one row. Eight lanes copy it, each one vector of every line, so that no
// two requests share a sector.
constexpr int line_lanes = line_bytes / vector_bytes;

// One lane's vectors of a segment.
struct LaneVectors {
  const char* from;
  int to;     // in the tile
  int along;  // from the start of the row

  DEVICE bool is_in_row(int line, int width) const {
    return (line > 0 || along > -vector_bytes) && width - along > line * line_bytes;
  }
};

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
// These copies bypass the registers, so a thread can have all of its own under way at once. They bypass the
// L1 cache too: there, copies that wait for room would hold up other blocks' reads of their tiles.
struct Copier {
  TileAddress tile;
#if __CUDA_ARCH__ == 900 && CUDA_RELEASE >= 1300
  // The L2 cache should evict the input first, as in load_once, if the results then fit in it. That policy
  // gains little, so it is left to the target on which it has been tested.
  u64 policy;

  DEVICE Copier(SharedTile& shared, const Plan& plan) : tile(address_of(shared)) {
    if (plan.streams_output) {
      asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(policy));
    } else {
      asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
    }
  }

  DEVICE void copy_line(const LaneVectors& own, int line) const {
    // The mask changes nothing. Without it, ptxas 13.0 may fold the addition into an illegal instruction.
    const u32 to = ((tile + own.to) & ~(vector_bytes - 1u)) + line * line_bytes;
    const char* from = own.from + line * line_bytes;
    asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "l"(policy));
  }
#else
  DEVICE Copier(SharedTile& shared, const Plan&) : tile(address_of(shared)) {}

  DEVICE void copy_line(const LaneVectors& own, int line) const {
    const u32 to = tile + own.to + line * line_bytes;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(own.from + line * line_bytes));
  }
#endif

  DEVICE void copy(const LaneVectors& own, int width) const {
#pragma unroll
    for (int line = 0; line < segment_lines; ++line) {
      if (own.is_in_row(line, width)) copy_line(own, line);
    }
  }
};
#else
struct Copier {
  SharedTile& tile;

  DEVICE Copier(SharedTile& shared, const Plan&) : tile(shared) {}

  DEVICE void copy_line(const LaneVectors& own, int line) const {
    tile[(own.to + line * line_bytes) / vector_bytes] = load_once<vector_bytes>(own.from + line * line_bytes);
  }

  DEVICE void copy(const LaneVectors& own, int width) const {
    Wide vectors[segment_lines] = {};
#pragma unroll
    for (int line = 0; line < segment_lines; ++line) {
      if (own.is_in_row(line, width)) vectors[line] = load_once<vector_bytes>(own.from + line * line_bytes);
    }
#pragma unroll
    for (int line = 0; line < segment_lines; ++line) {
      if (own.is_in_row(line, width)) tile[u32(own.to + line * line_bytes) / vector_bytes] = vectors[line];
    }
  }
};
#endif

// For a box at an end of the view, where a vector may reach outside the allocation.
template <class T>
DEVICE void copy_carefully(SharedTile& tile, const Copier& copier, const LaneVectors& own, int width,
                           Span span) {
#pragma unroll 1
  for (int line = 0; line < segment_lines; ++line) {
    if (!own.is_in_row(line, width)) continue;
    const char* from = own.from + line * line_bytes;
    if (span.holds(from, vector_bytes)) {
      copier.copy_line(own, line);
    } else {
      tile[(own.to + line * line_bytes) / vector_bytes] = span.load_part<T, vector_bytes>(from);
    }
  }
}

// This lane's vectors of the `number`th segment. False if the box is cut short before that row.
DEVICE bool find_vectors(LaneVectors& own, const Tiling& tiling, const Box& box, const char* corner,
                         int number) {
  const u32 rows_before = divide_small(number, tiling.segments_magic);
  const u32 segment = number - rows_before * tiling.segments;
  const u32 layer = divide_small(rows_before, tiling.rows_magic);
  const u32 row = rows_before - layer * tiling.boxes[0].rows;
  const char* in_input = corner + (layer * u64(tiling.layer_stride) + row * u64(tiling.row_stride));
  const int in_tile = misalignment<line_bytes>(corner) + layer * tiling.layer_pitch + row * tiling.row_pitch;
  const int in_segment = threadIdx.x % line_lanes * vector_bytes;
  const int along = segment * (segment_lines * line_bytes) + in_segment - misalignment<line_bytes>(in_input);
  own = LaneVectors{computed_once(in_input + along), in_tile + along, along};
  return row < u32(box.rows);
}

struct alignas(vector_bytes) FoundBox {
  const char* corner;  // its first element, which lands as far into the tile as it lies into its line
  int is_inside;       // none of its vectors reaches outside the view's span
  Box box;
  i64 index;  // argmax's, of the first element
};

template <class T>
DEVICE void start_copying(SharedTile& tile, const Plan& plan, const FoundBox& found, Span span) {
  const Tiling& tiling = plan.tiling;
  const char* corner = found.corner;
  const Box box = found.box;
  const Copier copier(tile, plan);
  const int segments = tiling.segments * tiling.boxes[0].rows * box.layers;
  const int first = threadIdx.x / line_lanes, at_once = num_threads / line_lanes;
  LaneVectors own;
  if (found.is_inside) {
#pragma unroll 1
    for (int number = first; number < segments; number += at_once) {
      if (find_vectors(own, tiling, box, corner, number)) copier.copy(own, box.width);
    }
  } else {
#pragma unroll 1
    for (int number = first; number < segments; number += at_once) {
      if (find_vectors(own, tiling, box, corner, number))
        copy_carefully<T>(tile, copier, own, box.width, span);
    }
  }
}

DEVICE void finish_copying() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();  // the box is whole
}

// Decoding narrow elements a vector at a time is quicker than decoding each as it is picked.
DEVICE void decode_tile(SharedTile& tile, const Plan& plan) {
  if (plan.flip == 0 && ~plan.keep == 0) return;
#pragma unroll 1
  for (u32 at = threadIdx.x; at < u32(plan.tiling.used_bytes + line_bytes) / vector_bytes + 1;
       at += num_threads)
    tile[at] = decode(plan, tile[at]);
  __syncthreads();  // the box is decoded
}
