// The next reading, from a row, the rows before it and the outcomes that are known so far.
//
// Two functions of the inputs, the long memory and a network, say what the process should give.
// A linear model corrects them by their latest errors and by the inputs' trends, a second network
// learns what that leaves, and a panel weighs these stages by how they have lately
// done. Every stage learns from a `Forecast`, so it sees a row just as it stood when it was
// predicted.
#pragma once

#include "gemcore/forecast/network.hpp"
#include "gemcore/forecast/panel.hpp"
#include "gemcore/forecast/process.hpp"
#include "gemcore/forecast/ridge.hpp"
#include "gemcore/forecast/series.hpp"

namespace gemcore {

inline constexpr Index kRecentRows = 4096, kBacklogRows = 1024;
// Outcomes are like counts if more than this share of them repeat the one before.
inline constexpr double kTiedShare = 0.1;

struct ForecastOptions {
  Index width, features;  // the inputs, and the long memory's features
  Index room;             // more than the rows so far; arrays are no longer than they need be
  Index delay;
  bool history;
  std::uint64_t seed;
};

// All that was known of a row when it was predicted. Its inputs' terms follow it in memory.
struct Forecast {
  double serial, outcome, weight;
  double predicted, std;
  double age;      // rows since the last known outcome; 0 if there was none
  double learned;  // how many outcomes were known
  double last, level, process, network;
  // Each linear model's start, and its answer.
  double steady_start, steady, linear_start, linear, blend;
  double trust, near_spread, far_spread;
  // The terms of those models. Their guesses are distances from their starts.
  std::array<double, 3> steady_guesses;
  std::array<double, 5> spread_terms;
  std::array<double, 4> blend_guesses;
  std::array<double, 4> linear_guesses;
  std::array<double, 1 + 3 * Trail::kTerms> trails;
};

class Forecaster {
 public:
  struct Counts {
    double observed, learned;
    double newest;                  // 1 + the serial of the newest row whose outcome is known
    double queued;                  // rows whose outcomes are held back for `delay`
    double backlog;                 // outcomes that the long memory has not had
    double row_stop, backlog_stop;  // `is_due` once there are so many
    double alarm;                   // its severity, until the caller has seen it
    double given, skipped, missing;
  };

  // The caller's `codes` stand for a missing value.
  Forecaster(Storage& storage, const ForecastOptions& options, std::span<const double> codes);

  // The numbers in a Forecast with its inputs.
  static Index forecast_size(Index width);
  Index width() const { return options_.width; }
  const Process& process() const { return process_; }

  // Whether the caller must see to the long memory, or make room, before the next row.
  bool is_due() const;

  // Takes in a row, and then the outcome that falls due.
  const Forecast& serve(const double* x, double outcome, double weight);
  // Takes in a row, whose outcome is for the caller to bring.
  void observe(const double* x, Forecast& forecast);
  void learn(const Forecast& forecast);
  // Learns the oldest outcome that is held back. False if there is none.
  bool learn_queued();

  // As the rows that come next, but for `ahead` others. Nothing changes. `answers` gets the means
  // above the standard deviations, of the rows from `first` on.
  void predict(const MatrixView& x, Index first, Index ahead, MatrixRef answers, int threads) const;
  // How many rows back a prediction still feels its inputs' past.
  Index lead_in() const;

  // After the caller has changed the process: its lags, and its errors on the recent rows.
  void follow_process();

  Counts& counts() { return *counts_; }

 private:
  struct Input {
    double is_category;
    double known;  // its value in the newest row whose outcome is known
    Gauge gauge;
  };
  struct Outcomes {
    Gauge gauge;
    Trail own, of_process, of_network;
    double low, high, ties, mean_weight;
  };
  struct Errors {
    double rows, recent, usual, of_steady;  // mean sizes
    double horizon, lateness;  // a forecast's usual age, and the outcomes that come before its own
    double excess, before, calm_rows;
    double near_calibration, far_calibration;  // logarithms
    Panel<3> steady;
    Panel<4> linear, blend;
  };
  // A row of `recent_` and `backlog_` has these, and then the inputs.
  enum Logged { kSerial, kOutcome, kPredicted, kLast, kLevel, kProcess, kInputs };

  void predict_in_turn(const MatrixView& x, Index first, Index ahead, MatrixRef answers) const;
  void screen(const double* x, double* clean) const;
  void forecast(const double* clean, std::span<const Trend> trends, double serial, double process,
                Forecast& forecast) const;
  void combine(Forecast& forecast, double steady_error) const;
  double plausible(double outcome) const;
  void fit(const Forecast& forecast, double y, double weight);
  void judge(const Forecast& forecast, double y);
  void watch(double error);
  double logged_input(double serial, Index j) const;
  Forecast& queued(double serial);

  ForecastOptions options_;
  std::span<const double> codes_;
  Counts* counts_;
  Outcomes* outcomes_;
  Errors* errors_;
  std::span<Input> inputs_;
  std::span<Trend> trends_;
  Eigen::Map<Matrix> recent_, backlog_, queue_;
  Process process_;
  Network network_, corrector_;
  Ridge steady_, linear_, spread_;
};

}  // namespace gemcore
