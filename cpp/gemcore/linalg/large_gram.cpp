#include "gemcore/linalg/large_gram.hpp"

#include "gemcore/linalg/least_squares.hpp"
#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

constexpr Index kFewColumns = 48, kDepth = 256;

// The columns, in panels as wide as a tile of sums. Each panel's rows lie end to end.
template <class Scalar>
class Panels {
  // Sixteen sums in 32 registers, or twelve in 16.
  static constexpr int kLanes = kRegisterBytes / sizeof(Scalar);
  static constexpr int kWidth = (kRegisterBytes == 64 ? 2 : 3) * kLanes;
  static constexpr int kHeight = kRegisterBytes == 64 ? 8 : (kWidth % 4 ? 3 : 4);
  using Register = Eigen::Array<Scalar, kLanes, 1>;

 public:
  Panels(const MatrixView& a, int threads)
      : rows_(a.rows()),
        columns_(a.cols()),
        count_((columns_ + kWidth - 1) / kWidth),
        values_(count_ * rows_, kWidth) {
    parallel_ranges(rows_, kDepth, 5e-10 * columns_, threads, [&](Index top, Index depth) {
      for (Index i = top; i < top + depth; ++i) {
        for (Index panel = 0; panel < count_; ++panel) {
          const double* in = &a.coeffRef(i, panel * kWidth);
          Scalar* out = &values_(panel * rows_ + i, 0);
          if (const Index left = columns_ - panel * kWidth; left < kWidth) {
            std::fill_n(out, kWidth, 0);
            std::copy_n(in, left, out);
          } else {
#pragma omp simd
            for (int j = 0; j < kWidth; ++j) out[j] = static_cast<Scalar>(in[j]);
          }
        }
      }
    });
  }

  Matrix gram(int threads) const {
    Matrix products(columns_, columns_);
    const double seconds = 2e-12 * sizeof(Scalar) * static_cast<double>(rows_ * products.size());
    // The longest first, so that the threads finish together.
    parallel_for(count_, seconds, threads, [&](Index task) { fill(count_ - 1 - task, products); });
    return products;
  }

 private:
  // One panel's products with itself and with the earlier columns, on both sides of the diagonal.
  void fill(Index panel, Matrix& products) const {
    const Index left = panel * kWidth, end = std::min(left + kWidth, columns_);
    Matrix sums = Matrix::Zero(left + kWidth, kWidth);
    for (Index top = 0; top < rows_; top += kDepth) {
      for (Index first = 0; first < end; first += kHeight) {
        add_tile(&values_(panel * rows_ + top, 0),
                 &values_(first / kWidth * rows_ + top, first % kWidth),
                 std::min(kDepth, rows_ - top), &sums(first, 0));
      }
    }
    products.block(0, left, end, end - left) = sums.topLeftCorner(end, end - left);
    products.block(left, 0, end - left, left) = sums.topLeftCorner(left, end - left).transpose();
  }

  [[gnu::flatten, gnu::noinline]] static void add_tile(const Scalar* own, const Scalar* other,
                                                       Index depth, double* sums) {
    alignas(kRegisterBytes) Scalar tile[kHeight * kWidth];
    sum_tile<Register, kHeight, kWidth / kLanes>(
        depth,
        [&](int m, int n, Index k) {
          return Register::Map(own + k * kWidth + n * kLanes) * other[k * kWidth + m];
        },
        [&](int m, int n, const Register& sum) {
          Register::Map(tile + m * kWidth + n * kLanes) = sum;
        });
#pragma omp simd
    for (int j = 0; j < kHeight * kWidth; ++j) sums[j] += tile[j];
  }

  Index rows_, columns_, count_;
  MatrixOf<Scalar> values_;
};

}  // namespace

Matrix large_gram(const MatrixView& a, bool rounded, int threads) {
  if (a.cols() < kFewColumns) return gram(a);
  return rounded ? Panels<float>(a, threads).gram(threads)
                 : Panels<double>(a, threads).gram(threads);
}

}  // namespace gemcore
