// A stencil on a ring of ranks. The argument names its fault, if it has one.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include <array>
#include <future>
#include <iostream>
#include <string>
#include <vector>

namespace {

class Stencil {
 public:
  explicit Stencil(std::string fault) : fault_(std::move(fault)) {
    int size = 0;
    const int is_periodic = 1;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &is_periodic, 0, &ring_);
    MPI_Comm_rank(ring_, &rank_);
    MPI_Cart_shift(ring_, 0, 1, &left_, &right_);
  }

  void step(long number) {
    const auto has = [&](const char* fault, int rank) {
      return fault_ == fault && rank_ == rank && number >= 3;
    };
    if (has("forgotten_promise", 2)) boundary_.get_future().wait();
    exchange(has("missing_send", 1));
    for (int sweep = 0; sweep < (has("slow_rank", 0) ? 250 : 10); ++sweep) relax();
    MPI_Allreduce(MPI_IN_PLACE, &residual_, 1, MPI_DOUBLE, MPI_MAX, ring_);
  }

 private:
  void exchange(bool skips_right) {
    std::array<MPI_Request, 4> requests{};
    requests.fill(MPI_REQUEST_NULL);
    MPI_Irecv(&cells_.front(), 1, MPI_DOUBLE, left_, 1, ring_, &requests[0]);
    MPI_Irecv(&cells_.back(), 1, MPI_DOUBLE, right_, 2, ring_, &requests[1]);
    MPI_Isend(&cells_[1], 1, MPI_DOUBLE, left_, 2, ring_, &requests[2]);
    if (!skips_right) MPI_Isend(&cells_.back() - 1, 1, MPI_DOUBLE, right_, 1, ring_, &requests[3]);
    MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
  }

  void relax() {
    for (std::size_t at = 1; at + 1 < cells_.size(); ++at) {
      cells_[at] = (cells_[at - 1] + cells_[at + 1]) / 2;
    }
  }

  std::string fault_;
  MPI_Comm ring_ = MPI_COMM_NULL;
  int rank_ = 0, left_ = 0, right_ = 0;
  std::vector<double> cells_ = std::vector<double>(100000, 1.0);
  double residual_ = 0;
  std::promise<void> boundary_;
};

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Stencil stencil(argv[1]);
  std::cout << "ready\n" << std::flush;
  for (long number = 0;; ++number) stencil.step(number);
}
