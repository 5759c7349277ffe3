// Lanes along the outputs, for views whose packed axis is kept.
//
// The block lays a window over a few rows, a vector to each thread, and slides it down. Each element of
// a thread's vector stays in one column and has its own accumulator. Narrow rows lie end to end in the
// window, so three columns load as well as three thousand. An item is a batch of slides.
//
// An output may take `plan.fold` neighbouring columns, for a packed reduced axis too short for vectors.
// Further reduced axes make several runs of `plan.length` rows. The lead axis counts those, and its stride
// is one slide. All the runs of one block must have the same alignment.
#pragma once
#include "packed.cuh"
#include "splits.cuh"

// Rows of the input, `plan.pitch` apart, as a block sees them: `plan.window_pitch` apart, with the
// first at `start`. The two pitches are equal modulo the vector size, so each row keeps its alignment
// and an aligned vector of the window is an aligned vector of the input, however odd the pitch.
struct Window {
  const char* first_row;
  int start;
  int width;  // of a row, in bytes
  Span span;

  DEVICE int end(const Plan& plan, int rows) const { return start + (rows - 1) * plan.window_pitch + width; }

  // Finds the vector at byte `at` of the window. False if it holds nothing of any row.
  template <int bytes>
  DEVICE bool find(const Plan& plan, int at, const char*& address) const {
    const int row = divide_small(at + bytes - 1 - start, plan.window_magic);
    const int column = at - start - row * plan.window_pitch;
    address = first_row + (row * plan.pitch + column);
    return column < width && at < end(plan, plan.window_rows);
  }
};

template <class Op>
struct Columns {
  typedef typename Op::Type T;
  typedef typename Op::Word Word;
  typedef typename Op::Acc Acc;
  static constexpr int size = sizeof(T);
  static constexpr int bytes = size == 1 ? vector_bytes / 2 : vector_bytes;  // 16 accumulators would spill
  static constexpr int width = bytes / size;
  static constexpr int batch = thread_work_size * vector_bytes / bytes;
  typedef Vector<bytes> Loaded;
  typedef Acc Shared[width][num_threads + 16 / width];  // padded against bank conflicts

  // The offset of an item's run. `batches` is how far down that run the item is.
  static DEVICE i64 run_of(const Plan& plan, i64 item, i64& batches) {
    batches = item;
    if (plan.reduced_rank == 0) return 0;
    batches = i64(divide(u64(item), plan.lead));
    return locate(plan, 0, plan.reduced_rank, u64(item - batches * plan.lead.size)).offset;
  }

  static DEVICE void slide(Acc (&accs)[width], const Plan& plan, const Window& window, const char* input) {
    const Loaded padding = padding_of(plan, window);
#pragma unroll 1
    for (i64 item = blockIdx.y; item < plan.items; item += gridDim.y) {
      i64 batches;
      const i64 run = run_of(plan, item, batches), row = batches * (batch * plan.window_rows);
      Loaded vectors[batch];
      load_batch(vectors, plan, window, input + run + row * plan.pitch, plan.length - row, padding);
      add_columns(Op(), accs, vectors, padding, Indices{row, i64(u32(plan.window_rows))});
    }
  }

  static DEVICE Acc combine_column(const Shared& shared, const Plan& plan, int first, Lanes lanes) {
    Acc acc = Op::identity();
#pragma unroll 1
    for (int row = lanes.lane; row < plan.window_rows; row += lanes.count) {
      u32 element = u32(first + row * plan.window_pitch) / size;
#pragma unroll 1
      for (const u32 end = element + plan.fold; element < end; ++element) {
        acc = Op::combine(acc, Op::moved(shared[element % width][element / width], row));
      }
    }
    return acc;
  }

 private:
  static DEVICE Loaded padding_of(const Plan& plan, const Window& window) {
    const u32 stride = u32(plan.dims[plan.reduced_rank].stride);
    Word paddings[width];
#pragma unroll
    for (int j = 0; j < width; ++j) {
      const int at = larger(int(threadIdx.x) * bytes + j * size - window.start, 0);
      int column = at - divide_small(at, plan.window_magic) * plan.window_pitch;
      if (stride != size) column -= column % stride;
      const char* first = window.first_row + (column < window.width ? column : 0);
      paddings[j] = Op::padding(plan, load_element<T>(plan, first));
    }
    return vector_of<T>(paddings);
  }

  static DEVICE void load_batch(Loaded (&vectors)[batch], const Plan& plan, const Window& window,
                                const char* input, i64 rows_left, const Loaded& padding) {
    const i64 apart = plan.lead.stride;
    if (rows_left >= batch * plan.window_rows && window.span.holds(input, (batch - 1) * apart + bytes)) {
#pragma unroll
      for (int u = 0; u < batch; ++u) vectors[u] = decode(plan, load_once<bytes>(input + u * apart));
      return;
    }
    int ends[batch];
    u32 reaching_outside = 0;  // a bit for each vector
#pragma unroll
    for (int u = 0; u < batch; ++u) {
      const int rows = int(smaller(rows_left, i64(batch * plan.window_rows))) - u * plan.window_rows;
      const bool inside = window.span.holds(input + u * apart, bytes);
      ends[u] = rows > 0 ? window.end(plan, rows) - int(threadIdx.x) * bytes : 0;
      vectors[u] = ends[u] > 0 && inside ? load_once<bytes>(input + u * apart) : Loaded{};
      reaching_outside |= u32(ends[u] > 0 && !inside) << u;
    }
    window.span.load_parts<T>(vectors, reaching_outside, input, apart);
#pragma unroll
    for (int u = 0; u < batch; ++u) vectors[u] = pad_from<T>(decode(plan, vectors[u]), ends[u], padding);
  }
};

template <class Op>
DEVICE void reduce_columns(const Buffers& buffers, const Plan& plan) {
  typedef Columns<Op> C;
  __shared__ typename C::Shared shared;
  const Dim& across = plan.dims[plan.reduced_rank];
  const Tile tile(plan);
  const i64 first_column = i64(tile.across) * plan.tile_outputs;
  const int columns = int(smaller(across.size - first_column, i64(plan.tile_outputs)));
  const i64 first_output = tile.matrix * across.size + first_column;
  const Place corner = locate_output(plan, first_output);
  const char* first_row = buffers.input + corner.offset;
  i64 batches;
  const int start = misalignment<C::bytes>(first_row + C::run_of(plan, blockIdx.y, batches));
  const Window window = {first_row, start, (columns - 1) * int(across.stride) + plan.fold * C::size,
                         Span(buffers, plan)};

  typename Op::Acc accs[C::width];
#pragma unroll
  for (int j = 0; j < C::width; ++j) accs[j] = Op::identity();
  const char* input;
  if (window.find<C::bytes>(plan, threadIdx.x * C::bytes, input)) C::slide(accs, plan, window, input);
  let_next_kernel_start();
#pragma unroll
  for (int j = 0; j < C::width; ++j) shared[j][threadIdx.x] = accs[j];
  __syncthreads();

  const Lanes lanes(plan.lane_bits);
#pragma unroll 1
  for (int column = lanes.group; column - lanes.group < columns; column += lanes.groups) {
    typename Op::Acc acc = Op::identity();
    if (column < columns)
      acc = C::combine_column(shared, plan, window.start + column * int(across.stride), lanes);
    acc = block_reduce<Op>(acc, lanes.count);
    if (lanes.lane == 0 && column < columns)
      deliver<Op>(buffers, plan, first_output + column, corner.position + column * across.step, acc);
  }
  finish_splits<Op, 32>(buffers, plan, first_output, columns);
}
