// Where a forecaster keeps its numbers: in named arrays that its caller owns.
#pragma once

#include <span>
#include <string>

#include "gemcore/runtime/types.hpp"

namespace gemcore {

// Each part takes its arrays as it is constructed, which is the one place that gives their shapes.
// Zeros are a blank state, and an array grows by gaining rows or columns of them at its end.
class Storage {
 public:
  enum Type { kDouble, kFloat, kInteger };

  template <class Scalar = double>
  Eigen::Map<MatrixOf<Scalar>> matrix(const std::string& name, Index rows, Index columns) {
    return {static_cast<Scalar*>(find(name, kTypeOf<Scalar>, rows, columns)), rows, columns};
  }

  // A row for each. `Record` holds nothing but numbers of type `Scalar`.
  template <class Record, class Scalar = double>
  std::span<Record> records(const std::string& name, Index count) {
    void* data = find(name, kTypeOf<Scalar>, count, sizeof(Record) / sizeof(Scalar));
    return {static_cast<Record*>(data), data ? static_cast<std::size_t>(count) : 0};
  }

  template <class Record, class Scalar = double>
  Record* record(const std::string& name) {
    return records<Record, Scalar>(name, 1).data();
  }

 protected:
  // Null if only the shapes are being listed.
  virtual void* find(const std::string& name, Type type, Index rows, Index columns) = 0;

 private:
  template <class Scalar>
  static constexpr Type kTypeOf =
      std::is_same_v<Scalar, double> ? kDouble
                                     : (std::is_same_v<Scalar, float> ? kFloat : kInteger);
};

// The row of a ring that holds the item numbered `serial`. It is in range whatever that number is.
inline Index slot_of(double serial, Index rows) {
  return serial > 0 && serial < 0x1p62 ? static_cast<Index>(serial) % rows : 0;
}

// The step of a moving average over about `span` values, which is a plain mean until it has them.
inline double rate_of(double count, double span) { return 1 / std::min(count, span); }

}  // namespace gemcore
