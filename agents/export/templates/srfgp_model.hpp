// $mark. A sequential random Fourier GP with its features fixed.
// C++17, with no heap, no exceptions and no dependencies. Do not build it with -ffast-math, which removes
// the checks for NaN. A Model holds its covariances, so give it static storage and not a small stack.
// Its methods share scratch space: use one Model from one thread at a time.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>

namespace srfgp_$name {

inline constexpr std::size_t input_dim = $input_dim, output_dim = $output_dim;
using Input = std::array<double, input_dim>;
using Output = std::array<double, output_dim>;
using Jacobian = std::array<Input, output_dim>;  // [output][input]

struct Prediction {
  Output mean, variance;  // the variance is epistemic
};

// How the last sample compared with what was predicted before it was learned.
struct Surprise {
  Output error, deviation;
  bool changed;
};

namespace detail {

inline constexpr std::size_t pairs = $pairs, features = $features, groups = $groups, buffer = $buffer;
// A covariance is stored as the square tiles of its lower triangle, whose rows compilers vectorise.
inline constexpr std::size_t tile = 16, area = tile * tile;
inline constexpr std::size_t entries = features / tile * (features / tile + 1) / 2 * area;
inline constexpr std::size_t sample_size = input_dim + output_dim;
inline constexpr bool adapt = $adapt;
// A model that learned its features has boxes around its samples, an anchor, and perhaps a layer of units.
inline constexpr std::size_t units = $units, box_count = $box_count, box_size = input_dim * box_count;
inline constexpr bool learned = box_count > 0;
inline constexpr std::size_t anchor_size = learned ? output_dim * features : 0, known_size = learned ? entries : 0;
$scalars
// Taylor series, exact to rounding within half a turn. Unlike the library's functions, they vectorise.
inline constexpr double cosine_terms[] = {$cosine};
inline constexpr double sine_terms[] = {$sine};

enum OutputRow : std::size_t { offset, signal, noise };
enum EvidenceRow : std::size_t {
  noise_floor, gain_score, gain_information, gain_scatter, gain_drift, gain_owed,
  predictable, drift_owed, run_error, last_error, evidence_rows
};
enum UsualRow : std::size_t { optimism, loudness, usual_variance };
enum Counter : std::size_t {
  seen, noise_age, alarm, run, backlog, replay_at, changes, last_change, last_widened, counter_count
};

// The numbers are at the end of this file. C++ has no empty arrays, so those that may be empty have a spare entry.
struct Saved {
  static const double centre[input_dim], inverse_length[input_dim], reach[input_dim];
  static const double layer[(1 + input_dim) * units + 1], frequencies[(input_dim + units) * pairs + 1];
  static const double unit[input_dim], boxes[2 * box_size + 1], variance[output_dim], onset[1];
  static const double anchor[anchor_size + 1], known[known_size + 1], doubt[2 * output_dim], usual[3 * output_dim], age[1];
  static const double prior[features], weights[output_dim * features], covariances[groups * entries];
  static const double outputs[3 * output_dim], evidence[evidence_rows * output_dim], counters[counter_count];
  static const double residual[output_dim * features], recent[buffer * sample_size];
  static const std::size_t group[output_dim];
};

inline double square(double x) { return x * x; }

inline double dot(const double* left, const double* right) {
  double sums[tile] = {}, total = 0;
  for (std::size_t k = 0; k < features; k += tile)
    for (std::size_t lane = 0; lane < tile; ++lane) sums[lane] += left[k + lane] * right[k + lane];
  for (double sum : sums) total += sum;
  return total;
}

// product = matrix * vector. Returns vector * product.
inline double multiply(const double* matrix, const double* vector, double* product) {
  for (std::size_t row = 0; row < features; row += tile) {
    const double* first = matrix;
    for (std::size_t column = 0; column <= row; column += tile, matrix += area) {
      double sums[tile] = {};
      for (std::size_t r = 0; r < tile; ++r)
        for (std::size_t lane = 0; lane < tile; ++lane) sums[lane] += matrix[r * tile + lane] * vector[row + r];
      for (std::size_t lane = 0; lane < tile; ++lane)
        product[column + lane] = sums[lane] + (column < row ? product[column + lane] : 0.0);
    }
    for (std::size_t r = 0; r < tile; ++r) {
      double sums[tile] = {};
      for (std::size_t column = 0; column < row; column += tile)
        for (std::size_t lane = 0; lane < tile; ++lane)
          sums[lane] += first[(column + r) * tile + lane] * vector[column + lane];
      for (std::size_t half = tile / 2; half > 0; half /= 2)
        for (std::size_t lane = 0; lane < half; ++lane) sums[lane] += sums[lane + half];
      product[row + r] += sums[0];
    }
  }
  return dot(vector, product);
}

inline void add_outer(double* matrix, const double* vector, double factor) {
  for (std::size_t row = 0; row < features; row += tile)
    for (std::size_t column = 0; column <= row; column += tile) {
      double part[tile];
      std::copy_n(vector + column, tile, part);
      for (std::size_t r = 0; r < tile; ++r, matrix += tile) {
        const double value = vector[row + r];
        for (std::size_t lane = 0; lane < tile; ++lane) matrix[lane] += part[lane] * value * factor;
      }
    }
}

inline void blend_with_prior(double* matrix, double share) {
  for (std::size_t k = 0; k < entries; ++k) matrix[k] *= 1 - share;
  for (std::size_t k = 0; k < features; ++k) {
    const std::size_t row = k / tile;
    matrix[(row * (row + 1) / 2 + row) * area + k % tile * (tile + 1)] += share * Saved::prior[k];
  }
}

// The weights of a function's derivative along scaled input i, with the units held still.
inline void slope_weights(const double* weights, std::size_t i, double* slope) {
  std::fill_n(slope, features, 0.0);
  for (std::size_t k = 0; k != pairs; ++k) {
    slope[k] = Saved::frequencies[i * pairs + k] * weights[pairs + k];
    slope[pairs + k] = -Saved::frequencies[i * pairs + k] * weights[k];
  }
  if (features > 2 * pairs) slope[(2 * pairs + input_dim) % features] = weights[(2 * pairs + i) % features];
}

}  // namespace detail

class Model {
  using Saved = detail::Saved;
  static constexpr std::size_t features = detail::features, entries = detail::entries;

 public:
  Model() noexcept { reset(); }

  // Go back to the model as it was exported.
  void reset() noexcept {
    std::copy_n(Saved::weights, output_dim * features, weights_);
    std::copy_n(Saved::covariances, detail::groups * entries, covariances_);
    std::copy_n(Saved::outputs + detail::noise * output_dim, output_dim, noise_.begin());
    for (std::size_t k = 0; k < detail::evidence_rows * output_dim; ++k)
      evidence_[k / output_dim][k % output_dim] = Saved::evidence[k];
    std::copy_n(Saved::counters, detail::counter_count, counters_);
    std::copy_n(Saved::residual, output_dim * features, residual_);
    std::copy_n(Saved::recent, detail::buffer * detail::sample_size, recent_);
    std::copy_n(Saved::boxes, 2 * detail::box_size, boxes_);
    std::copy_n(Saved::anchor, detail::anchor_size, anchor_);
    std::copy_n(Saved::known, detail::known_size, anchor_covariance_);
    std::copy_n(Saved::doubt, 2 * output_dim, doubt_);
    age_ = Saved::age[0];
    last_ = {};
  }

  Output mean(const Input& x) const noexcept {
    write_features(x.data());
    return mean_seen();
  }

  Prediction predict(const Input& x) const noexcept {
    look(x.data());
    Prediction result{mean_seen(), {}};
    for (std::size_t o = 0; o < output_dim; ++o) result.variance[o] = variance_seen(o);
    return result;
  }

  // Of the mean.
  Jacobian jacobian(const Input& x) const noexcept {
    write_features(x.data());
    Jacobian result{};
    for (std::size_t o = 0; o < output_dim; ++o) {
      const double* weights = weights_ + o * features;
      for (std::size_t i = 0; i < input_dim; ++i) {
        detail::slope_weights(weights, i, direction_);
        result[o][i] = detail::dot(direction_, features_);
      }
      for (std::size_t u = 0; u != detail::units; ++u) {
        double slope = 0;
        for (std::size_t k = 0; k != detail::pairs; ++k)
          slope += Saved::frequencies[(input_dim + u) * detail::pairs + k] *
                   (weights[detail::pairs + k] * features_[k] - weights[k] * features_[detail::pairs + k]);
        slope *= sums_[u] / std::sqrt(1 + detail::square(sums_[u]));
        for (std::size_t i = 0; i < input_dim; ++i) result[o][i] += slope * Saved::layer[(1 + i) * detail::units + u];
      }
      for (std::size_t i = 0; i < input_dim; ++i)
        result[o][i] *= std::abs(unclamped(x.data(), i)) < Saved::reach[i] ? Saved::inverse_length[i] : 0.0;
    }
    return result;
  }

  // Learn one sample. Returns false, with nothing changed, if it holds NaN, infinity or a huge number.
  bool update(const Input& x, const Output& y) noexcept {
    const auto usable = [](double value) { return std::abs(value) < 1e100; };
    if (!std::all_of(x.begin(), x.end(), usable) || !std::all_of(y.begin(), y.end(), usable)) return false;
    last_ = compare(x.data(), y.data());
    if constexpr (detail::learned) {
      follow(x, y);
    } else if constexpr (detail::adapt) {
      adapt(x, y, true);
    } else {
      absorb(last_, std::numeric_limits<double>::infinity());
    }
    return true;
  }

  const Surprise& last() const noexcept { return last_; }
  const Output& noise_variance() const noexcept { return noise_; }

 private:
  static double signal(std::size_t o) { return Saved::outputs[detail::signal * output_dim + o]; }
  static double offset(std::size_t o) { return Saved::outputs[detail::offset * output_dim + o]; }
  static double unclamped(const double* x, std::size_t i) { return (x[i] - Saved::centre[i]) * Saved::inverse_length[i]; }
  static double clip(double value) { return std::clamp(value, -detail::limit, detail::limit); }
  static std::size_t wrap(double count, std::size_t size) {
    return static_cast<std::size_t>(std::fmod(count, static_cast<double>(size)));
  }
  double* sample_at(double number) { return recent_ + wrap(number, detail::buffer) * detail::sample_size; }
  double* covariance_of(std::size_t o) { return covariances_ + Saved::group[o] * entries; }

  // Learn the sample last compared, and adapt only on evidence that known inputs now give other outputs.
  void follow(const Input& x, const Output& y) {
    using namespace detail;
    if (distance_ <= square(remote)) {
      const std::size_t box = box_;
      if (detail::adapt && distance_ < square(nearby) &&
          multiply(anchor_covariance_, features_, known_) < leverage * Saved::usual[usual_variance * output_dim]) {
        adapt(x, y, weigh_doubt(y) > doubt_threshold);
      } else {
        absorb(last_, detail::adapt ? limit : std::numeric_limits<double>::infinity());
      }
      for (std::size_t i = 0; i < input_dim; ++i) {
        const double step = growth * beyond(x.data(), i, box) / 2;
        boxes_[i * box_count + box] += step;
        boxes_[box_size + i * box_count + box] += std::abs(step);
      }
      ++age_;
    }
    if (age_ < anchor_life) return;
    std::copy_n(weights_, anchor_size, anchor_);
    std::copy_n(covariance_of(0), known_size, anchor_covariance_);
    std::fill_n(doubt_, 2 * output_dim, 1.0);
    age_ = 0;
  }

  // Returns the worst output's recent mean squared error under the anchor.
  double weigh_doubt(const Output& y) {
    using namespace detail;
    for (std::size_t o = 0; o < output_dim; ++o) {
      const double usual = evidence_[noise_floor][o] * Saved::usual[loudness * output_dim + o] + variance_seen(o);
      const double error = y[o] - offset(o) - dot(anchor_ + o * features, features_);
      doubt_[o] += doubt_rate * (std::min(square(error) / usual, square(limit)) - doubt_[o]);
    }
    return *std::max_element(doubt_, doubt_ + output_dim);
  }

  void adapt(const Input& x, const Output& y, bool alert) {
    double* slot = sample_at(counters_[detail::seen]++);
    std::copy(y.begin(), y.end(), std::copy(x.begin(), x.end(), slot));
    weigh_errors(y, alert ? detail::drift_threshold : detail::calm_drift_threshold);
    last_.changed = alarm_rings() && alert;
    if (last_.changed) {
      widen_after_change();
    } else {
      absorb(last_, detail::limit);
      widen_for_drift();
    }
    for (double count = std::min(counters_[detail::backlog], detail::replays); count > 0; --count) {
      --counters_[detail::backlog];
      slot = sample_at(--counters_[detail::replay_at]);
      absorb(compare(slot, slot + input_dim), detail::limit);
    }
  }

  // How far input i lies outside a box, with its sign.
  double beyond(const double* x, std::size_t i, std::size_t box) const {
    const double gap = x[i] - boxes_[i * detail::box_count + box];
    return std::copysign(std::max(std::abs(gap) - boxes_[detail::box_size + i * detail::box_count + box], 0.0), gap);
  }

  void write_features(const double* x) const {
    constexpr std::size_t pairs = detail::pairs;
    std::fill_n(features_, features, 0.0);
    std::copy_n(Saved::layer, detail::units, sums_);
    for (std::size_t i = 0; i < input_dim; ++i) {
      const double scaled = std::clamp(unclamped(x, i), -Saved::reach[i], Saved::reach[i]);
      for (std::size_t u = 0; u != detail::units; ++u) sums_[u] += Saved::layer[(1 + i) * detail::units + u] * scaled;
      for (std::size_t k = 0; k != pairs; ++k) features_[k] += Saved::frequencies[i * pairs + k] * scaled;
      if (features > 2 * pairs) {
        features_[(2 * pairs + i) % features] = scaled;
        features_[(2 * pairs + input_dim) % features] = 1;
      }
    }
    for (std::size_t u = 0; u != detail::units; ++u) {
      const double value = std::sqrt(1 + detail::square(sums_[u])) - detail::bend;
      for (std::size_t k = 0; k != pairs; ++k) features_[k] += Saved::frequencies[(input_dim + u) * pairs + k] * value;
    }
    for (std::size_t k = 0; k != pairs; ++k) {
      const double angle = features_[k] - detail::turn * std::rint(features_[k] * (1 / detail::turn));
      double cosine = 0, sine = 0;
      for (double term : detail::cosine_terms) cosine = cosine * (angle * angle) + term;
      for (double term : detail::sine_terms) sine = sine * (angle * angle) + term;
      features_[k] = cosine;
      features_[pairs + k] = sine * angle;
    }
  }

  void look(const double* x) const {
    write_features(x);
    for (std::size_t g = 0; g < detail::groups; ++g)
      variances_[g] =
          std::max(detail::multiply(covariances_ + g * entries, features_, gains_[g]), detail::min_variance);
    for (std::size_t box = 0; box != detail::box_count; ++box) {
      double distance = 0;
      for (std::size_t i = 0; i < input_dim; ++i) distance += detail::square(beyond(x, i, box) * Saved::unit[i]);
      if (box == 0 || distance < distance_) distance_ = distance, box_ = box;
    }
  }

  Output mean_seen() const {
    Output result{};
    for (std::size_t o = 0; o < output_dim; ++o)
      result[o] = offset(o) + detail::dot(weights_ + o * features, features_);
    return result;
  }

  double variance_seen(std::size_t o) const {
    const double novelty = detail::far_variance * distance_ * detail::square(distance_ / (Saved::onset[0] + distance_));
    return variances_[Saved::group[o]] * detail::square(signal(o)) + novelty * Saved::variance[o];
  }

  Surprise compare(const double* x, const double* y) const {
    look(x);
    Surprise report{mean_seen(), {}, false};
    for (std::size_t o = 0; o < output_dim; ++o) {
      report.error[o] = y[o] - report.error[o];
      report.deviation[o] = std::sqrt(variance_seen(o) + noise_[o]);
    }
    return report;
  }

  // Learn the sample last compared. Beyond `limit` deviations, its weight falls as its error squared.
  void absorb(const Surprise& report, double limit) {
    for (std::size_t g = 0; g < detail::groups; ++g) {
      double log_ratio = 0, members = 0, excess = 1;
      for (std::size_t o = 0; o < output_dim; ++o) {
        if (Saved::group[o] != g) continue;
        log_ratio += std::log(std::max(noise_[o] / detail::square(signal(o)), detail::min_ratio));
        members += 1;
        excess = std::max(excess, std::abs(report.error[o]) / report.deviation[o] / limit);
      }
      const double step =
          detail::update_scale / (variances_[g] + std::exp(log_ratio / members)) / detail::square(excess);
      for (std::size_t o = 0; o < output_dim; ++o) {
        if (Saved::group[o] != g) continue;
        const double factor = step * report.error[o];
        for (std::size_t k = 0; k < features; ++k) weights_[o * features + k] += gains_[g][k] * factor;
      }
      detail::add_outer(covariances_ + g * entries, gains_[g], -step);
    }
  }

  // Advance the noise level and the evidence for drift.
  void weigh_errors(const Output& y, double threshold) {
    using namespace detail;
    const double rate = std::max(noise_rate, 1 / (counters_[noise_age]++ + noise_restart));
    double prior_variance = 0;
    for (std::size_t k = 0; k < features; ++k) prior_variance += Saved::prior[k] * square(features_[k]);
    for (std::size_t o = 0; o < output_dim; ++o) {
      const double deviation = last_.deviation[o], level = noise_[o], z = clip(last_.error[o] / deviation);
      noise_[o] = std::max(level * (1 + rate * level / square(deviation) * (z * z - 1)), evidence_[noise_floor][o]);
      if (counters_[seen] <= warm_up) continue;

      const double keep = 1 - gain_rate, predicted = (y[o] - last_.error[o] - offset(o)) / deviation;
      double &score = evidence_[gain_score][o], &information = evidence_[gain_information][o];
      double &scatter = evidence_[gain_scatter][o], &drift = evidence_[gain_drift][o];
      score = keep * score + z * predicted;
      information = keep * information + square(predicted);
      scatter = square(keep) * scatter + square(predicted);
      const double weak = square(gain_excitation * signal(o) / deviation) / gain_rate;
      const double gain_error = std::max(square(score) - gain_threshold * scatter, 0.0) / square(information + weak);
      drift = std::max((1 - gain_memory) * drift, gain_response * gain_error);
      evidence_[gain_owed][o] += drift;

      double* residual = residual_ + o * features;
      const double expected = dot(residual, features_) / deviation;
      const double step = residual_rate * (z - expected) * deviation / prior_variance;
      for (std::size_t k = 0; k < features; ++k) residual[k] += step * Saved::prior[k] * features_[k];
      evidence_[predictable][o] += drift_rate * (clip(z * expected) - evidence_[predictable][o]);
      const double surplus = std::max(evidence_[predictable][o] - threshold, 0.0);
      evidence_[drift_owed][o] += drift_response * surplus * level / square(signal(o));
    }
  }

  // A cumulative sum test on the worst output's error.
  bool alarm_rings() {
    using namespace detail;
    double worst = 0;
    for (std::size_t o = 0; o < output_dim; ++o) {
      worst = std::max(worst, std::abs(clip(last_.error[o] / last_.deviation[o])));
      const double error = std::abs(last_.error[o]) / signal(o);
      const double lesser = std::min({error, evidence_[last_error][o], 1.0});
      evidence_[run_error][o] = counters_[run] > 0 ? evidence_[run_error][o] + square(lesser) : 0;
      evidence_[last_error][o] = error;
    }
    double& level = counters_[detail::alarm];
    level = counters_[seen] <= warm_up ? 0 : std::max(level + square(worst) - alarm_slack, 0.0);
    counters_[run] = level > 0 ? counters_[run] + 1 : 0;
    return level > alarm_threshold;
  }

  void widen_after_change() {
    using namespace detail;
    for (std::size_t g = 0; g < groups; ++g) {
      double size = 0;
      for (std::size_t o = 0; o < output_dim; ++o)
        if (Saved::group[o] == g) size = std::max(size, evidence_[run_error][o] / (counters_[run] - 1));
      for (std::size_t o = 0; o < output_dim; ++o) {
        if (Saved::group[o] != g) continue;
        widen_along(o, weights_ + o * features, square(change_gain) * size);
        for (std::size_t i = 0; i < input_dim; ++i) {
          slope_weights(weights_ + o * features, i, direction_);
          widen_along(o, direction_, square(change_shift) * size);
        }
        evidence_[gain_score][o] = 0;
      }
      blend_with_prior(covariances_ + g * entries, square(change_rest) * size);
    }
    counters_[backlog] = std::min(counters_[run], static_cast<double>(buffer));
    counters_[replay_at] = counters_[seen];
    counters_[detail::alarm] = counters_[run] = counters_[noise_age] = 0;
  }

  // Pay what one output owes. They take turns, which bounds the time of an update.
  void widen_for_drift() {
    using namespace detail;
    const std::size_t o = wrap(counters_[seen], output_dim);
    if (double& owed = evidence_[gain_owed][o]; owed > gain_batch) {
      widen_along(o, weights_ + o * features, owed);
      owed = 0;
    }
    if (double& owed = evidence_[drift_owed][o]; owed > drift_batch * noise_[o] / square(signal(o))) {
      blend_with_prior(covariance_of(o), std::min(owed, 1.0));
      owed = 0;
    }
  }

  // Let output o take on a random multiple of the function with these weights, within the prior.
  void widen_along(std::size_t o, const double* weights, double variance) {
    for (std::size_t k = 0; k < features; ++k)
      features_[k] = Saved::prior[k] > 0 ? weights[k] / signal(o) / Saved::prior[k] : 0;
    detail::multiply(covariance_of(o), features_, known_);
    for (std::size_t k = 0; k < features; ++k) known_[k] = Saved::prior[k] * features_[k] - known_[k];
    const double length = std::max(detail::dot(features_, known_), 0.0);
    detail::add_outer(covariance_of(o), known_, variance / (1 + variance * length));
  }

  alignas(64) double covariances_[detail::groups * entries];
  alignas(64) double weights_[output_dim * features], residual_[output_dim * features];
  alignas(64) mutable double features_[features], direction_[features], known_[features];
  alignas(64) mutable double gains_[detail::groups][features];
  mutable double variances_[detail::groups];
  double evidence_[detail::evidence_rows][output_dim], counters_[detail::counter_count];
  double recent_[detail::buffer * detail::sample_size];
  alignas(64) double anchor_[detail::anchor_size + 1], anchor_covariance_[detail::known_size + 1];
  double boxes_[2 * detail::box_size + 1], doubt_[2 * output_dim], age_;
  mutable double sums_[detail::units + 1], distance_ = 0;  // squared, from the nearest box,
  mutable std::size_t box_ = 0;                            // which is this one
  Output noise_;
  Surprise last_;
};

namespace detail {
inline const double Saved::centre[] = {$centre};
inline const double Saved::inverse_length[] = {$inverse_length};
inline const double Saved::frequencies[] = {$frequencies};
inline const double Saved::reach[] = {$reach};
inline const double Saved::layer[] = {$layer};
inline const double Saved::unit[] = {$unit};
inline const double Saved::boxes[] = {$boxes};
inline const double Saved::variance[] = {$variance};
inline const double Saved::onset[] = {$onset};
inline const double Saved::anchor[] = {$anchor};
inline const double Saved::known[] = {$known};
inline const double Saved::doubt[] = {$doubt};
inline const double Saved::usual[] = {$usual};
inline const double Saved::age[] = {$age};
inline const double Saved::prior[] = {$prior};
inline const std::size_t Saved::group[] = {$group};
inline const double Saved::outputs[] = {$outputs};
inline const double Saved::weights[] = {$weights};
inline const double Saved::evidence[] = {$evidence};
inline const double Saved::counters[] = {$counters};
inline const double Saved::residual[] = {$residual};
inline const double Saved::recent[] = {$recent};
inline const double Saved::covariances[] = {$covariances};
}  // namespace detail

}  // namespace srfgp_$name
