#include <algorithm>

#include "bindings/arrays.hpp"
#include "bindings/mean_functions.hpp"
#include "gemcore/search/conjugate_gradients.hpp"
#include "gemcore/search/coverage.hpp"
#include "gemcore/search/islands.hpp"

namespace gemcore {
namespace {

Box box_from(const py::object& object) {
  Box box{vector_field(object, "lower"), vector_field(object, "upper"),
          field(object, "integers").cast<std::vector<Index>>(),
          field(object, "categories").cast<std::vector<std::vector<Index>>>()};
  const Index d = box.lower.size();
  require(d > 0 && box.upper.size() == d, "lower and upper must have one value per column");
  const auto is_column = [&](Index j) { return j >= 0 && j < d; };
  require(std::ranges::all_of(box.integers, is_column), "an integer column is out of range");
  for (const std::vector<Index>& columns : box.categories) {
    require(!columns.empty() && std::ranges::all_of(columns, is_column),
            "a category's column is out of range");
  }
  return box;
}

Support support_from(py::handle object, Index d) {
  Support support{vector_field(object, "shift"), matrix_field(object, "whitening"),
                  matrix_field(object, "rows"), field(object, "radius").cast<double>()};
  require(support.shift.size() == d && support.whitening.rows() == d &&
              support.rows.cols() == support.whitening.cols(),
          "the parts of the support disagree in shape");
  return support;
}

Goal goal_from(py::handle object, Index d) {
  Goal goal;
  goal.objective = weighted_mean_from(field(object, "objective"), d);
  goal.anchor = vector_field(object, "anchor");
  goal.pull = vector_field(object, "pull");

  require(goal.pull.size() <= d && goal.anchor.size() == goal.pull.size(),
          "anchor and pull must have one value per column");
  for (const py::handle limit : field(object, "limits")) {
    const auto [outcome, low, high] = limit.cast<std::tuple<py::object, double, double>>();
    goal.limits.push_back({weighted_mean_from(outcome, d), low, high});
  }
  for (const py::handle support : field(object, "supports"))
    goal.supports.push_back(support_from(support, d));
  // A borrowed reference: the Python goal outlives the search.
  if (const py::handle function = field(object, "constraints"); !function.is_none()) {
    goal.constraints = [function](const Matrix& points) {
      const HeldGil gil;
      const Array<double> copy({points.rows(), points.cols()}, points.data());
      const Converted<double> broken(function(copy));
      require(broken.size() == points.rows(), "constraints must give one value per point");
      return Vector(Vector::Map(broken.data(), broken.size()));
    };
  }
  return goal;
}

FirstPopulation population_from(py::handle object, Index d) {
  FirstPopulation own{field(object, "size").cast<Index>(), matrix_field(object, "given"),
                      matrix_field(object, "elite")};
  if (own.given.rows() == 0) own.given.resize(0, d);
  require(own.size >= std::max<Index>(own.given.rows(), 4) && own.given.cols() == d &&
              own.elite.cols() <= d,
          "a population needs at least four points of the box");
  return own;
}

std::tuple<Matrix, double, Index> search(const Objects& goal_objects,
                                         const Objects& population_objects,
                                         const py::object& box_object, Index generations,
                                         Index migration_interval, double scale, double crossover,
                                         double tolerance, std::uint64_t seed, int threads) {
  const Box box = box_from(box_object);
  std::vector<Goal> goals;
  std::vector<FirstPopulation> populations;
  for (const py::handle goal : goal_objects) goals.push_back(goal_from(goal, box.lower.size()));
  for (const py::handle own : population_objects)
    populations.push_back(population_from(own, box.lower.size()));
  require(!goals.empty() && goals.size() == populations.size(), "each island needs a population");
  require(generations >= 1 && migration_interval >= 1 && crossover >= 0 && crossover <= 1,
          "generations and migration_interval must be positive, and crossover from 0 to 1");
  IslandResult result = without_gil([&] {
    return search_islands(goals, populations, box,
                          {generations, migration_interval, scale, crossover, tolerance}, seed,
                          threads);
  });
  return {std::move(result.trace), result.score.violation, result.accepted};
}

Vector descend(const py::object& goal_object, const py::object& box_object, const VectorView& start,
               const MatrixView& axes, int iterations) {
  const Box box = box_from(box_object);
  const Goal goal = goal_from(goal_object, box.lower.size());
  require(start.size() == box.lower.size() && axes.cols() == start.size(),
          "start and axes must have the columns of the box");
  return without_gil([&] { return conjugate_gradients(goal, box, start, axes, iterations); });
}

bool fills(const MatrixView& x, const std::vector<Index>& settings, const py::object& box_object,
           std::uint64_t seed) {
  const Box box = box_from(box_object);
  require(x.rows() > 0 && x.cols() == box.lower.size() &&
              std::ranges::all_of(settings, [&](Index j) { return j >= 0 && j < x.cols(); }),
          "x and settings must have the columns of the box");
  return without_gil([&] { return fills_its_box(x, settings, box, seed); });
}

}  // namespace

void bind_islands(py::module_& module) {
  module.attr("THINNEST_TIE") = kThinnestTie;
  module.def("fills_its_box", &fills, "x"_a, "settings"_a, "box"_a, "seed"_a);
  module.def(
      "spacing",
      [](const MatrixView& rows) {
        require(rows.rows() > 0, "there are no rows");
        return spacing(rows);
      },
      "rows"_a, WithoutGil());
  module.def("search_islands", &search, "goals"_a, "populations"_a, "box"_a, "generations"_a,
             "migration_interval"_a, "scale"_a, "crossover"_a, "tolerance"_a, "seed"_a,
             "threads"_a);
  module.def("conjugate_gradients", &descend, "goal"_a, "box"_a, "start"_a, "axes"_a,
             "iterations"_a);
}

}  // namespace gemcore
