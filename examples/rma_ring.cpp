// Each rank writes into the memory of the next, and checks what the one before wrote into its own.
//
//   c++ rma_ring.cpp -o rma_ring $(pkg-config --cflags --libs convene-fabric)
//   convene run -n 4 ./rma_ring
#include <algorithm>
#include <convene/fabric.hpp>
#include <cstdio>
#include <numeric>

constexpr size_t kWords = 1 << 15;

std::vector<uint64_t> block_of(uint32_t rank) {
  std::vector<uint64_t> block(kWords);
  std::iota(block.begin(), block.end(), uint64_t{rank + 1} << 32);
  return block;
}

int main() try {
  convene::Client job;
  convene::Fabric fabric(job);
  const uint32_t next = (job.rank() + 1) % job.size();
  const uint32_t previous = (job.rank() + job.size() - 1) % job.size();
  const uint64_t* inbox = fabric.allocate<uint64_t>("inbox", kWords);

  // No fence is needed first: the put waits for its target to register the region.
  const std::vector<uint64_t> mine = block_of(job.rank());
  fabric.put(next, "inbox", 0, mine).wait();
  const convene_path_t path = fabric.path(next);
  job.fence();

  if (!std::equal(inbox, inbox + kWords, block_of(previous).begin())) {
    throw std::runtime_error("the block from rank " + std::to_string(previous) + " is wrong");
  }
  job.fence();
  if (job.rank() == 0) {
    std::printf("rma_ring: ok, %u ranks each passed on %zu bytes (rank 0 over %s/%s)\n", job.size(),
                kWords * sizeof(uint64_t), path.transport, path.device);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "rma_ring: %s\n", error.what());
  return 1;
}
