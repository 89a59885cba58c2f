// From raw rows, in which NaN is a missing value, to the inputs of a network.
#pragma once

#include <span>

#include "gemcore/classify/segment.hpp"

namespace gemcore {

// The rows of a scaling table, which has a column for each input. A value x becomes
// slope * warp((x - centre) * gain) + offset, clipped to ±kClip, and NaN becomes fill.
// The warp is the identity from -1 to 1, and logarithmic beyond.
enum ScalingRow { kCentre, kGain, kSlope, kOffset, kFill, kScalingRows };
inline constexpr float kClip = 6;

// Writes a 1 for the bias, then the scaled row.
void scale_row(const double* table, Index width, const double* raw, float* scaled);

// Scales some columns of `rows` rows again, as scale_row would.
void rescale(const double* table, Index width, std::span<const Index> columns, Index rows,
             const double* raw, float* scaled);

// Refits the table so that each column of `rows` becomes roughly symmetric and standard.
void fit_scaling(const MatrixView& rows, MatrixRef table);

// The inputs whose mean or size, in those `slots` of the scaled rows, is far from standard.
Indices ill_scaled(const Eigen::Ref<const MatrixF>& inputs, std::span<const Index> slots);

// For each class in turn, three rows: the sums of each input, of its size and of its square, over
// those `slots` of the scaled rows.
MatrixF class_sums(const RecentRows& memory, std::span<const Index> slots);

// How many values are NaN; -1 if one is infinite.
Index count_missing_values(std::span<const double> values);

// The largest absolute value that is not NaN; 0 if there is none.
double largest_magnitude(std::span<const double> values);

// How far each value is from its column's moving averages, one for each of `rates`. `averages` has
// a row for each rate, starts as NaN, and is carried past the rows.
Matrix trailing_deviations(const MatrixView& rows, const VectorView& rates, MatrixRef averages);

}  // namespace gemcore
