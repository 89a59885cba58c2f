// From an outcome to what the forecaster keeps of it.
#include "gemcore/forecast/terms.hpp"

namespace gemcore {
namespace {

constexpr double kLeastMaturity = 0.6;  // the share of the outcomes so far that a forecast knew
constexpr double kHeaviest = 20;        // times the mean weight
constexpr double kRecentSpan = 15, kUsualSpan = 300;
constexpr double kIntervalPerError = 2.0617;  // the half-width of a normal 90% interval
// A forecast far ahead must not take its width from a passing spell of large errors.
constexpr double kNearRate = 0.03, kFarRate = 0.005;
// A cumulative sum of the errors' sizes, in usual ones, each capped and less an allowance.
constexpr double kCap = 4, kAllowance = 1.75, kAlarm = 30, kCalmRows = 200;
constexpr double kKeptAfterAlarm = 0.2, kRowsAfterAlarm = 256, kLevelRowsAfterAlarm = 20;

// By the present calibration and not the row's, which would make it swing when outcomes are late.
void calibrate(double& calibration, double error, double spread, double rows, double rate) {
  const bool is_outside = error > kIntervalPerError * std::exp(calibration) * spread;
  const double step = std::max(rate, 2 / (rows + 10)) * (is_outside - 0.1);
  calibration = std::clamp(calibration + step, -2.0, 2.0);
}

}  // namespace

void Forecaster::learn(const Forecast& row) {
  Outcomes& outcomes = *outcomes_;
  if (std::isnan(row.outcome) || !(row.weight > 0)) return;
  const double screened = outcomes.gauge.screened(row.outcome, codes_);
  if (std::isnan(screened)) {
    ++counts_->skipped;
    return outcomes.gauge.refuse(row.outcome, codes_);
  }
  // Where outcomes repeat, as counts do, the rare large ones make the mean.
  const double y = outcomes.ties > kTiedShare ? row.outcome : screened;
  const bool is_first = !outcomes.gauge.rows, is_tie = !is_first && y == outcomes.gauge.last;
  outcomes.gauge.add(screened, row.outcome);
  outcomes.ties +=
      rate_of(outcomes.gauge.rows + kRecentSpan, Gauge::kSpan) * (is_tie - outcomes.ties);
  outcomes.mean_weight += (row.weight - outcomes.mean_weight) / outcomes.gauge.rows;
  outcomes.low = is_first ? y : std::min(outcomes.low, y);
  outcomes.high = is_first ? y : std::max(outcomes.high, y);
  if (row.age > 0) judge(row, y);

  const bool is_newest = row.serial >= counts_->newest;
  double* logged = &recent_(slot_of(row.serial, recent_.rows()), 0);
  const bool is_recent = logged[kSerial] == row.serial;
  if (is_recent) logged[kOutcome] = y;
  const double* x = values_of(row, width());
  double* waiting = &backlog_(slot_of(counts_->backlog++, backlog_.rows()), 0);
  std::ranges::copy(
      std::array{row.serial, row.outcome, row.predicted, row.last, row.level, row.process},
      waiting);
  std::copy_n(x, width(), waiting + kInputs);
  if (is_newest) {
    counts_->newest = row.serial + 1;
    for (Index j = 0; j < width(); ++j) inputs_[j].known = x[j];
  }
  // The errors are those of the functions as they are now, since the next forecast is theirs too.
  const bool is_fresh = !is_first && row.serial + 1 == counts_->observed;
  const double network = is_first ? y : (is_fresh ? row.network : network_.predict(x)[0]);
  outcomes.own.add(y, is_newest);
  outcomes.of_process.add(y - (is_recent ? logged[kProcess] : row.process), is_newest);
  outcomes.of_network.add(y - network, is_newest);
  ++counts_->learned;
  fit(row, y, std::min(row.weight / outcomes.mean_weight, kHeaviest));
}

void Forecaster::fit(const Forecast& row, double y, double weight) {
  const bool is_robust = outcomes_->ties <= kTiedShare;
  const double level = outcomes_->own.level();
  const bool is_blind = !(row.age > 0);  // predicted before any outcome, and so with no level
  const double steady_error = std::abs(y - (is_blind ? level : row.steady));
  // Where the long memory does no better, a plant's slow drift is the network's to follow.
  const auto& [of_level, of_process, of_network] = errors_->steady.errors;
  network_.learn(values_of(row, width()), {y, steady_error}, weight, is_robust,
                 of_process < of_network);
  if (is_blind) return;
  errors_->steady.judge(row.steady_guesses, y - row.steady_start, weight, is_robust);
  errors_->linear.judge(row.linear_guesses, y - row.linear_start, weight, is_robust);
  errors_->blend.judge(row.blend_guesses, y - row.blend, weight, is_robust);
  const double error = std::abs(y - row.predicted);
  spread_.learn(row.spread_terms.data(), error, weight, false);
  // What a much younger model got wrong has since been mended, and must not be mended twice.
  if (row.learned + 1 < kLeastMaturity * counts_->learned) return;
  steady_.learn(steady_terms(row, width()), y - row.steady_start, weight, is_robust);
  linear_.learn(linear_terms(row), y - row.linear_start, weight, is_robust);
  corrector_.learn(corrector_inputs(row, width()), {y - row.linear, error}, weight, is_robust,
                   true);
}

void Forecaster::judge(const Forecast& row, double y) {
  Errors& errors = *errors_;
  const double error = std::abs(y - row.predicted), rate = rate_of(++errors.rows, kUsualSpan);
  if (row.trust > 0.5)
    calibrate(errors.near_calibration, error, row.near_spread, errors.rows, kNearRate);
  calibrate(errors.far_calibration, std::abs(y - row.steady), row.far_spread, errors.rows,
            kFarRate);
  watch(error);
  errors.recent += rate_of(errors.rows, kRecentSpan) * (error - errors.recent);
  errors.usual += rate * (error - errors.usual);
  errors.of_steady += rate * (std::abs(y - row.steady) - errors.of_steady);
  errors.horizon += rate * (row.age - errors.horizon);
  errors.lateness += rate * (counts_->learned - row.learned - errors.lateness);
}

void Forecaster::watch(double error) {
  Errors& errors = *errors_;
  if (++errors.calm_rows < kCalmRows || !(errors.usual > 1e-9 * std::abs(outcomes_->gauge.mean)))
    return;
  // Errors stay high until the first outcomes after a change arrive, so they count for less.
  const double excess =
      (std::min(error / errors.usual, kCap) - kAllowance) / std::sqrt(1 + errors.lateness);
  if (!errors.excess) errors.before = errors.usual;
  errors.excess = std::max(errors.excess + excess, 0.0);
  if (errors.excess < kAlarm) return;
  counts_->alarm = std::clamp(1 - errors.before / errors.recent, 0.05, 1.0);
  errors.excess = errors.calm_rows = 0;
  for (Ridge* ridge : {&steady_, &linear_}) ridge->forget(kKeptAfterAlarm);
  for (Network* network : {&network_, &corrector_}) network->forget_beyond(kRowsAfterAlarm);
  for (Trail* trail : {&outcomes_->own, &outcomes_->of_process, &outcomes_->of_network})
    trail->rows = std::min(trail->rows, kLevelRowsAfterAlarm);
  errors.steady.rows = errors.linear.rows = errors.blend.rows = kLevelRowsAfterAlarm;
}

void Forecaster::follow_process() {
  const double end = counts_->observed, oldest = std::max(end - recent_.rows(), 0.0);
  const auto logged = [&](double serial) { return &recent_(slot_of(serial, recent_.rows()), 0); };
  Trail& trail = outcomes_->of_process;
  const double rows = std::min(trail.rows, Trail::kSpans[std::size(Trail::kSpans) - 1]);
  double first = end, found = 0;
  for (Index i = 0; i < recent_.rows() && first > oldest && (found < rows || i < kUsualSpan); ++i)
    found += !std::isnan(logged(--first)[kOutcome]);
  if (found) trail.rows = 0;
  for (Index i = 0; i < end - first && i < recent_.rows(); ++i) {
    const double serial = first + i;
    const auto past = [&](Index back, Index j) {
      return logged_input(std::max(serial - back, oldest), j);
    };
    double* row = logged(serial);
    row[kProcess] = process_.next(past, process_.lagged.data(), i == 0);
    if (!std::isnan(row[kOutcome]) && found-- <= rows)
      trail.add(row[kOutcome] - row[kProcess], true);
  }
}

}  // namespace gemcore
