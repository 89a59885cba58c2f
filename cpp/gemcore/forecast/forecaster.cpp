// From a row to its forecast.
#include "gemcore/forecast/terms.hpp"
#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

constexpr double kSpan = 2000, kHorizons = 8;
constexpr double kStdPerError = 1.2533;  // sqrt(pi / 2), as for a normal error
constexpr double kLeastSpread = 0.15;    // of the usual error
constexpr double kSignRows = 20;         // that show an outcome never to be negative
constexpr Index kRowsPerTask = 8192;
constexpr double kSettlingLags = 16;  // time constants, which leave 1e-7 of how a lag started

// A model that must reach far ahead earns its say only over many times that distance.
double credit(const Ridge& model, double lateness) {
  return model.rows() / (model.rows() + kHorizons * lateness + 1e-9);
}

}  // namespace

Forecaster::Forecaster(Storage& storage, const ForecastOptions& o, std::span<const double> codes)
    : options_(o),
      codes_(codes),
      counts_(storage.record<Counts>("counts")),
      outcomes_(storage.record<Outcomes>("outcomes")),
      errors_(storage.record<Errors>("errors")),
      inputs_(storage.records<Input>("inputs", o.width)),
      trends_(storage.records<Trend>("trends", o.width)),
      recent_(storage.matrix("recent", std::min(o.room, kRecentRows), kInputs + o.width)),
      backlog_(storage.matrix("backlog", std::min(o.room, kBacklogRows), recent_.cols())),
      queue_(storage.matrix("queue", std::min(o.room, o.delay + 1), forecast_size(o.width))),
      process_(storage, o.width, o.features),
      network_(storage, "network", o.width, recent_.rows(), o.seed),
      corrector_(storage, "corrector", corrector_size(o.width), recent_.rows(), ~o.seed),
      steady_(storage, "steady", steady_size(o.width), kSpan, o.room),
      linear_(storage, "linear", linear_size(o.width), kSpan, o.room),
      spread_(storage, "spread", std::size(Forecast().spread_terms), kSpan, o.room) {}

Index Forecaster::forecast_size(Index width) {
  return sizeof(Forecast) / sizeof(double) + terms_before(width);
}

bool Forecaster::is_due() const {
  const Counts& counts = *counts_;
  return counts.observed >= counts.row_stop || counts.backlog >= counts.backlog_stop ||
         counts.alarm;
}

Forecast& Forecaster::queued(double serial) {
  return *reinterpret_cast<Forecast*>(&queue_(slot_of(serial, queue_.rows()), 0));
}

double Forecaster::logged_input(double serial, Index j) const {
  return recent_(slot_of(serial, recent_.rows()), kInputs + j);
}

const Forecast& Forecaster::serve(const double* x, double outcome, double weight) {
  Forecast& row = queued(counts_->observed);
  observe(x, row);
  row.outcome = outcome;
  row.weight = weight;
  ++counts_->given;
  counts_->skipped += std::isnan(outcome);
  if (++counts_->queued > options_.delay) learn_queued();
  return row;
}

bool Forecaster::learn_queued() {
  if (!(counts_->queued > 0)) return false;
  learn(queued(counts_->observed - counts_->queued--));
  return true;
}

void Forecaster::screen(const double* x, double* clean) const {
  for (Index j = 0; j < width(); ++j) {
    const Input& input = inputs_[j];
    clean[j] = input.is_category ? x[j] > 0 : input.gauge.screened(x[j], codes_);
  }
}

void Forecaster::observe(const double* x, Forecast& row) {
  const double serial = counts_->observed++;
  double *logged = &recent_(slot_of(serial, recent_.rows()), 0), *clean = logged + kInputs;
  screen(x, clean);
  for (Index j = 0; j < width(); ++j) {
    Gauge& gauge = inputs_[j].gauge;
    if (std::isnan(clean[j])) {
      counts_->missing += !std::isnan(x[j]);
      gauge.refuse(x[j], codes_);
      clean[j] = options_.history ? gauge.expected() : gauge.mean;
    } else if (!inputs_[j].is_category) {
      gauge.add(clean[j], x[j]);
    }
  }
  const auto past = [&](Index back, Index j) {
    return back ? logged_input(serial - back, j) : clean[j];
  };
  forecast(clean, trends_, serial, process_.next(past, process_.lagged.data(), false), row);
  for (Index j = 0; j < width(); ++j) trends_[j].add(clean[j]);
  std::ranges::copy(
      std::array{serial, row.outcome, row.predicted, row.last, row.level, row.process}, logged);
}

Index Forecaster::lead_in() const {
  double dead_time = 0, lag = Trend::kSpans[std::size(Trend::kSpans) - 1];
  for (const auto& input : process_.inputs) dead_time = std::max(dead_time, input.dead_time);
  for (const auto& own : process_.features) lag = std::max(lag, 1 / (1 - own.retention));
  return static_cast<Index>(std::min<double>(kRowsPerTask, dead_time + kSettlingLags * lag));
}

void Forecaster::predict(const MatrixView& x, Index first, Index ahead, MatrixRef answers,
                         int threads) const {
  const Index count = x.rows() - first;
  if (count <= kRowsPerTask) return predict_in_turn(x, first, ahead, answers);
  const double seconds = 2e-8 * static_cast<double>(20 + width());
  parallel_ranges(count, kRowsPerTask, seconds, threads, [&](Index start, Index size) {
    const Index lead = std::min(first + start, lead_in()), top = first + start - lead;
    predict_in_turn(x.middleRows(top, lead + size), lead, ahead + top,
                    answers.middleCols(start, size));
  });
}

void Forecaster::predict_in_turn(const MatrixView& x, Index first, Index ahead,
                                 MatrixRef answers) const {
  thread_local std::vector<Trend> trends;
  thread_local std::vector<double> lagged, cleaned, numbers;
  const Index kept = std::min(x.rows(), kLongestDelay + 1);
  trends.assign(trends_.begin(), trends_.end());
  lagged.assign(process_.lagged.begin(), process_.lagged.end());
  cleaned.resize(kept * width());
  numbers.resize(forecast_size(width()));
  Forecast& row = *reinterpret_cast<Forecast*>(numbers.data());
  for (Index i = 0; i < x.rows(); ++i) {
    const double serial = counts_->observed + ahead + i;
    double* clean = cleaned.data() + i % kept * width();
    screen(x.row(i).data(), clean);
    for (Index j = 0; j < width(); ++j) {
      const Gauge& gauge = inputs_[j].gauge;
      if (std::isnan(clean[j])) clean[j] = options_.history ? gauge.expected() : gauge.mean;
    }
    const auto past = [&](Index back, Index j) {
      if (!back) return clean[j];
      if (back <= i) return cleaned[(i - back) % kept * width() + j];
      // Rows that lie between the last one and these are taken to be like the last.
      return logged_input(std::min(serial - back, counts_->observed - 1), j);
    };
    const double process = process_.next(past, lagged.data(), false);
    if (i >= first) {
      forecast(clean, trends, serial, process, row);
      answers.col(i - first) << row.predicted, row.std;
    }
    for (Index j = 0; j < width(); ++j) trends[j].add(clean[j]);
  }
}

void Forecaster::forecast(const double* clean, std::span<const Trend> trends, double serial,
                          double process, Forecast& row) const {
  const bool has_outcome = counts_->newest > 0, history = options_.history;
  for (Index j = 0; j < width(); ++j) {
    double* own = inputs_of(row) + terms_before(j);
    own[0] = clean[j];
    if (j < kLinearInputs) own[1] = history && has_outcome ? clean[j] - inputs_[j].known : 0;
    for (Index k = 2; k < kDeep && j < kDeepInputs; ++k)
      own[k] = history && trends[j].rows ? clean[j] - trends[j].averages[k - 2] : 0;
  }
  const auto seen = [&](const Trail& trail) {
    return history ? trail : Trail::steady_at(trail.level());
  };
  const Trail own = seen(outcomes_->own), of_process = seen(outcomes_->of_process),
              of_network = seen(outcomes_->of_network);
  row.serial = serial;
  row.outcome = NAN;
  row.weight = 1;
  row.learned = counts_->learned;
  row.age = has_outcome ? (history ? serial + 1 - counts_->newest : 1) : 0;
  row.last = own.last;
  row.level = own.level();
  row.process = process;
  const auto [network, steady_error] = network_.predict(clean);
  row.network = network;
  row.steady_guesses = {row.level, process + of_process.level(), network + of_network.level()};
  row.steady_start = errors_->steady.centre(row.steady_guesses);
  row.steady = row.steady_start +
               credit(steady_, errors_->lateness) * steady_.predict(steady_terms(row, width()));
  row.linear_guesses = {row.last, process + of_process.last, network + of_network.last, row.steady};
  row.linear_start = errors_->linear.centre(row.linear_guesses);
  row.trails[0] = row.linear_start;
  of_network.write_terms(of_process.write_terms(own.write_terms(&row.trails[1])));
  combine(row, steady_error);
  if (!has_outcome) row.predicted = row.std = NAN;
}

void Forecaster::combine(Forecast& row, double steady_error) const {
  const Errors& errors = *errors_;
  row.linear =
      row.linear_start + credit(linear_, errors.lateness) * linear_.predict(linear_terms(row));
  const auto [correction, error] = corrector_.predict(corrector_inputs(row, width()));
  row.blend_guesses = {row.linear + correction, row.linear, row.linear_start, row.steady};
  const double full = row.blend = errors.blend.centre(row.blend_guesses);

  // Past the horizon that it has been taught, the last outcome is worth less and less, as if the
  // steady model's error were an autoregression.
  row.trust = errors.rows > 0;
  if (row.trust && row.age > errors.horizon) {
    const double explained =
        errors.of_steady > errors.usual ? 1 - errors.usual / errors.of_steady : 0;
    row.trust = std::pow(explained, (row.age / errors.horizon - 1) / 2);
  }
  row.predicted = plausible(row.steady + row.trust * (full - row.steady));

  row.spread_terms = {errors.recent, errors.usual, error, std::abs(full - row.steady),
                      std::abs(full - row.last)};
  const double range = outcomes_->high - outcomes_->low, doubt = 1 + 4 / std::max(errors.rows, 1.0);
  row.near_spread =
      doubt * std::max(spread_.predict(row.spread_terms.data()), kLeastSpread * errors.usual);
  row.far_spread = errors.rows ? doubt * std::max(steady_error, kLeastSpread * errors.of_steady)
                               : (range ? range / 4 : std::abs(row.level));
  row.std =
      kStdPerError * std::lerp(std::exp(errors.far_calibration) * row.far_spread,
                               std::exp(errors.near_calibration) * row.near_spread, row.trust);
}

// At most the outcomes' range beyond them, or within it if they are like counts.
double Forecaster::plausible(double outcome) const {
  const Outcomes& seen = *outcomes_;
  const double margin = seen.ties > kTiedShare ? 0 : seen.high - seen.low;
  const bool is_positive = seen.gauge.rows >= kSignRows && seen.low >= 0;
  const double low = is_positive ? std::max(seen.low - margin, 0.0) : seen.low - margin;
  return std::min(std::max(outcome, low), seen.high + margin);
}

}  // namespace gemcore
