#include <pybind11/typing.h>

#include <cmath>
#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/mean_functions.hpp"
#include "gemcore/forecast/forecaster.hpp"
#include "gemcore/runtime/floating_point.hpp"
#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

// The width, features, room, delay, history and seed.
using Options = std::tuple<Index, Index, Index, Index, bool, std::uint64_t>;

constexpr const char* kViewName = "gemcore.forecaster";
constexpr Index kRowsWithGil = 8;  // letting it go would take longer than these do

ForecastOptions options_of(const Options& given) {
  const auto options = std::make_from_tuple<ForecastOptions>(given);
  require(0 <= options.width && options.width < 100'000 && options.features >= 0 &&
              options.room > 0 && 0 <= options.delay && options.delay < (1LL << 60),
          "an option is out of range");
  return options;
}

py::dtype dtype_of(Storage::Type type) {
  return py::dtype(type == Storage::kDouble ? "float64"
                                            : (type == Storage::kFloat ? "float32" : "int64"));
}

struct Shapes : Storage {
  py::dict found;

  void* find(const std::string& name, Type type, Index rows, Index columns) override {
    found[name.c_str()] = py::make_tuple(py::make_tuple(rows, columns), dtype_of(type));
    return nullptr;
  }
};

struct Arrays : Storage {
  py::dict given;

  explicit Arrays(const py::dict& arrays) : given(arrays.attr("copy")()) {}

  void* find(const std::string& name, Type type, Index rows, Index columns) override {
    const py::object object = given[name.c_str()];
    require(py::isinstance<py::array>(object), "the state must be arrays");
    auto array = py::reinterpret_borrow<py::array>(object);
    if (!array.dtype().equal(dtype_of(type)) || !has_shape(array, {rows, columns}) ||
        !(array.flags() & py::array::c_style))
      throw std::invalid_argument(name + " does not fit");
    return array.mutable_data();
  }
};

// A forecaster that has been checked, and what it points into.
struct View {
  Arrays arrays;
  std::vector<double> codes;
  Forecaster forecaster;

  View(const py::dict& given, const ForecastOptions& options, std::vector<double> sorted_codes)
      : arrays(given), codes(std::move(sorted_codes)), forecaster(arrays, options, codes) {
    check_terms(forecaster.process().terms, options.width);
  }
};

py::typing::Dict<py::str, py::typing::Tuple<py::typing::Tuple<py::int_, py::int_>, py::dtype>>
forecaster_shapes(const Options& options) {
  Shapes shapes;
  Forecaster(shapes, options_of(options), {});
  return shapes.found;
}

py::capsule view_forecaster(const py::typing::Dict<py::str, py::array>& arrays,
                            const Options& options, std::vector<double> codes) {
  return py::capsule(new View(arrays, options_of(options), std::move(codes)), kViewName,
                     [](void* view) { delete static_cast<View*>(view); });
}

Forecaster& forecaster_in(const py::capsule& view) {
  require(view.name() == kViewName, "view must come from view_forecaster");
  return view.get_pointer<View>()->forecaster;
}

template <class Work>
void run(Index rows, const Work& work) {
  std::optional<ReleasedGil> release;
  if (rows > kRowsWithGil) release.emplace();
  const ScopedFloatFlags flags(float_flags() | kFlushSubnormals);
  const Uninterrupted whole;  // or Ctrl-C could end a solve with half a row learned
  work();
}

// Rows may be wider than the forecaster is so far.
struct Rows {
  Array<double> array;
  const double* data;
  Index count, stride, width;

  Rows(const py::handle& given, const Forecaster& forecaster)
      : array(as_array<double>(given)), data(array.data()), width(forecaster.width()) {
    require(array.ndim() == 2 && array.shape(1) >= width, "the rows are too short");
    count = array.shape(0);
    stride = array.shape(1);
  }

  const double* operator[](Index row) const { return data + row * stride; }

  // Calls take(row) until the forecaster is due or a row has a new input. Gives how many it took.
  template <class Take>
  Index feed(const Forecaster& forecaster, const Take& take) const {
    Index done = 0;
    run(count, [&] {
      const auto is_known = [](double value) { return !std::isnan(value); };
      while (done < count && !forecaster.is_due() &&
             std::none_of((*this)[done] + width, (*this)[done + 1], is_known))
        take(done++);
    });
    return done;
  }
};

// These two give the means above the standard deviations.
Array<double> forecast_rows(const py::capsule& view, const py::handle& x, Index first, Index ahead,
                            int threads) {
  const Forecaster& forecaster = forecaster_in(view);
  const Rows rows(x, forecaster);
  require(0 <= first && first <= rows.count, "first must be one of the rows");
  Array<double> answers({Index{2}, rows.count - first});
  auto written = Matrix::Map(answers.mutable_data(), 2, rows.count - first);
  run(rows.count, [&] {
    forecaster.predict(Matrix::Map(rows.data, rows.count, rows.stride), first, ahead, written,
                       threads);
  });
  return answers;
}

// Also gives how many rows it took, and whether the forecaster is then due.
std::tuple<Array<double>, Index, bool> serve_rows(const py::capsule& view, const py::handle& x,
                                                  const py::handle& any_y,
                                                  const py::handle& any_weights) {
  Forecaster& forecaster = forecaster_in(view);
  const Rows rows(x, forecaster);
  const auto y = as_array<double>(any_y);
  const auto weights =
      any_weights.is_none() ? std::nullopt : std::optional(as_array<double>(any_weights));
  require(y.size() == rows.count && (!weights || weights->size() == rows.count),
          "y and weights must have a value for each row");
  Array<double> answers({Index{2}, rows.count});
  double* means = answers.mutable_data();
  const double *outcomes = y.data(), *weight = weights ? weights->data() : nullptr;
  const Index done = rows.feed(forecaster, [&](Index i) {
    const Forecast& row = forecaster.serve(rows[i], outcomes[i], weight ? weight[i] : 1);
    means[i] = row.predicted;
    means[rows.count + i] = row.std;
  });
  return {answers, done, forecaster.is_due()};
}

// A Forecast for each row that it took.
Array<double> observe_rows(const py::capsule& view, const py::handle& x) {
  Forecaster& forecaster = forecaster_in(view);
  const Rows rows(x, forecaster);
  const Index size = Forecaster::forecast_size(rows.width);
  Array<double> forecasts({rows.count, size});
  double* numbers = forecasts.mutable_data();
  const Index done = rows.feed(forecaster, [&](Index i) {
    forecaster.observe(rows[i], *reinterpret_cast<Forecast*>(numbers + i * size));
  });
  if (done == rows.count) return forecasts;
  return forecasts[py::slice(0, done, 1)].cast<Array<double>>();
}

// Those of `observe_rows` from `first` on, until the forecaster is due. They get their outcomes,
// and 0 for the inputs that have come since. Gives the first that is left.
Index learn_forecasts(const py::capsule& view, const py::handle& any_forecasts,
                      const std::vector<double>& outcomes, Index first) {
  Forecaster& forecaster = forecaster_in(view);
  Array<double> forecasts = as_array<double>(any_forecasts);
  const Index count = std::ssize(outcomes), size = Forecaster::forecast_size(forecaster.width());
  require(has_shape(forecasts, {count, size}) && first >= 0, "the forecasts do not fit");
  double* numbers = forecasts.mutable_data();
  run(count, [&] {
    for (; first < count && !forecaster.is_due(); ++first) {
      double* own = numbers + first * size;
      std::replace_if(
          own + Forecaster::forecast_size(0), own + size,
          [](double value) { return std::isnan(value); }, 0.0);
      Forecast& row = *reinterpret_cast<Forecast*>(own);
      row.outcome = outcomes[first];
      ++forecaster.counts().given;
      forecaster.learn(row);
    }
  });
  return first;
}

}  // namespace

void bind_forecast(py::module_& module) {
  module.def("forecaster_shapes", &forecaster_shapes, "options"_a);
  module.def("view_forecaster", &view_forecaster, "arrays"_a, "options"_a, "codes"_a);
  module.def("forecast_rows", &forecast_rows, "view"_a, "x"_a, "first"_a, "ahead"_a, "threads"_a);
  module.def(
      "forecast_lead_in", [](const py::capsule& view) { return forecaster_in(view).lead_in(); },
      "view"_a);
  module.def(
      "forecaster_is_due", [](const py::capsule& view) { return forecaster_in(view).is_due(); },
      "view"_a);
  module.def("serve_rows", &serve_rows, "view"_a, "x"_a, "y"_a, "weights"_a);
  module.def("observe_rows", &observe_rows, "view"_a, "x"_a);
  module.def("learn_forecasts", &learn_forecasts, "view"_a, "forecasts"_a, "outcomes"_a, "first"_a);
  module.def(
      "learn_queued",
      [](const py::capsule& view) {
        Forecaster& forecaster = forecaster_in(view);
        run(kBacklogRows, [&] {
          while (!forecaster.is_due() && forecaster.learn_queued()) {
          }
        });
      },
      "view"_a);
  module.def(
      "follow_process",
      [](const py::capsule& view) {
        Forecaster& forecaster = forecaster_in(view);
        run(kRecentRows, [&] { forecaster.follow_process(); });
      },
      "view"_a);
}

}  // namespace gemcore
