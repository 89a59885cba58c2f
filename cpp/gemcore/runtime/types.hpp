// The Eigen aliases used everywhere. Matrices are row-major, as in NumPy: one row is one point.
#pragma once

#include <Eigen/Core>

namespace gemcore {

using Index = Eigen::Index;

template <class Scalar>
using MatrixOf = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <class Scalar>
using VectorOf = Eigen::Matrix<Scalar, Eigen::Dynamic, 1>;

using Matrix = MatrixOf<double>;
using Vector = VectorOf<double>;
using MatrixF = MatrixOf<float>;
using VectorF = VectorOf<float>;
using Indices = VectorOf<Index>;

// Views of memory that the caller owns. Eigen orders a sum by the alignment of its data, so copy
// a view before calling sum() or mean() on it, or results will differ from run to run.
using MatrixView = Eigen::Ref<const Matrix>;
using VectorView = Eigen::Ref<const Vector>;
using MatrixRef = Eigen::Ref<Matrix>;
using VectorRef = Eigen::Ref<Vector>;

}  // namespace gemcore
