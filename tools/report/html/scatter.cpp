#include "report/html/scatter.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "report/printable.h"

namespace wavecast::report {
namespace {

// Lengths are in the drawing's pixels, of which the style sheet's font takes 12.
constexpr double kLabelHeight = 15;

constexpr double kPointRadius = 5;

struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  [[nodiscard]] bool overlaps(const Box& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
  [[nodiscard]] bool contains(const Box& other) const {
    return left <= other.left && other.right <= right && top <= other.top && other.bottom <= bottom;
  }
};

Box box_around(double x, double y, double width, double height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

struct Segment {
  double x1 = 0;
  double y1 = 0;
  double x2 = 0;
  double y2 = 0;

  /// It does if their extents overlap and the box has corners on both sides of it.
  [[nodiscard]] bool crosses(const Box& box) const {
    if (!box.overlaps({std::min(x1, x2), std::min(y1, y2), std::max(x1, x2), std::max(y1, y2)})) {
      return false;
    }
    const auto side = [this](double x, double y) {
      return (x2 - x1) * (y - y1) - (y2 - y1) * (x - x1);
    };
    const auto [least, most] =
        std::minmax({side(box.left, box.top), side(box.right, box.top), side(box.left, box.bottom),
                     side(box.right, box.bottom)});
    return least < 0 && most > 0;
  }
};

class LogAxis {
 public:
  /// Covers what is drawn of that figure, between the pixels `from` and `to`.
  LogAxis(const std::vector<ScatterPoint>& points, Ranged ScatterPoint::*field, double from,
          double to)
      : low_((points.front().*field).value), high_(low_), from_(from), to_(to) {
    for (const ScatterPoint& point : points) {
      const Ranged& range = point.*field;
      low_ = std::min(low_, point.unbeaten ? range.low : range.value);
      high_ = std::max(high_, point.unbeaten ? range.high : range.value);
    }
    const double margin = 1.15 * std::pow(high_ / low_, 0.08);
    low_ /= margin;
    high_ *= margin;
  }

  double operator()(double value) const {
    return std::lerp(from_, to_, std::log(value / low_) / std::log(high_ / low_));
  }

  [[nodiscard]] bool shows(double value) const { return low_ <= value && value <= high_; }

  /// Round values at least `spacing` pixels apart, the roundest first.
  [[nodiscard]] std::vector<double> ticks(double spacing) const {
    std::vector<double> values;
    for (const double digits : {1.0, 2.0, 5.0, 3.0, 1.5, 7.0, 4.0}) {
      for (auto power = std::lround(std::log10(low_)) - 1; std::pow(10, power) < high_; ++power) {
        const double value = digits * std::pow(10, power);
        const auto near = [&](double tick) {
          return std::abs((*this)(tick) - (*this)(value)) < spacing;
        };
        if (shows(value) && std::ranges::none_of(values, near)) values.push_back(value);
      }
    }
    return values;
  }

 private:
  double low_;
  double high_;
  double from_;
  double to_;
};

double label_width(std::string_view text) {
  const auto narrow = std::ranges::count_if(text, [](char character) {
    return std::string_view(" -()fijlrt").find(character) != std::string_view::npos;
  });
  return 4 + 7.8 * static_cast<double>(display_width(text)) - 3.4 * static_cast<double>(narrow);
}

std::string tick_text(double value) {
  if (value >= 1e6) return fmt::format("{:g}M", value / 1e6);
  return value >= 1e4 ? fmt::format("{:g}k", value / 1e3) : fmt::format("{:g}", value);
}

Html svg_line(std::string_view style, double x1, double y1, double x2, double y2) {
  return Html("<line class='{}' x1='{:.1f}' y1='{:.1f}' x2='{:.1f}' y2='{:.1f}'/>", style, x1, y1,
              x2, y2);
}

Html svg_text(std::string_view text, double x, double y, std::string_view anchor) {
  return Html("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>\n", x, y, anchor, text);
}

std::string_view style_of(const ScatterPoint& point) {
  if (point.unbeaten) return "unbeaten";
  return point.ruled_out ? "out" : "beaten";
}

class Drawing {
 public:
  Drawing(const Scatter& scatter, double width, double height)
      : scatter_(scatter),
        width_(width),
        height_(height),
        plot_{44, 26, width - 12, height - 40},
        x_(scatter.points, &ScatterPoint::hours, plot_.left, plot_.right),
        y_(scatter.points, &ScatterPoint::cost, plot_.bottom, plot_.top) {}

  Html svg(std::string_view style) {
    std::vector<ScatterPoint> points = scatter_.points;
    std::ranges::stable_sort(points, std::greater{}, &ScatterPoint::unbeaten);

    Html content = axes();
    content += front();
    // The best last, so that they lie on top.
    for (std::size_t i = points.size(); i > 0; --i) content += mark(points[i - 1]);
    content += limits();
    for (const ScatterPoint& point : points) content += label(point);
    return Html(
        "<svg class='{}' viewBox='0 0 {} {}' role='img' aria-label='Time against "
        "cost'>\n{}</svg>\n",
        style, width_, height_, content);
  }

 private:
  [[nodiscard]] Html axes() const {
    Html all = svg_text(
        scatter_.currency.empty() ? "Cost in the prices' currency" : "Cost in " + scatter_.currency,
        0, 12, "start");
    all += svg_text("Hours", (plot_.left + plot_.right) / 2, height_ - 4, "middle");
    for (const double hours : x_.ticks(52)) {
      all += svg_line("grid", x_(hours), plot_.top, x_(hours), plot_.bottom);
      all += svg_text(tick_text(hours), x_(hours), plot_.bottom + 16, "middle");
    }
    for (const double cost : y_.ticks(36)) {
      all += svg_line("grid", plot_.left, y_(cost), plot_.right, y_(cost));
      all += svg_text(tick_text(cost), plot_.left - 6, y_(cost) + 4, "end");
    }
    return all;
  }

  /// A line that labels keep clear of.
  Html line(std::string_view style, const Segment& segment) {
    lines_.push_back(segment);
    return svg_line(style, segment.x1, segment.y1, segment.x2, segment.y2);
  }

  Html front() {
    std::vector<std::pair<double, double>> corners;
    for (const ScatterPoint& point : scatter_.points) {
      if (point.unbeaten) corners.emplace_back(x_(point.hours.value), y_(point.cost.value));
    }
    std::ranges::sort(corners);
    Html path;
    for (std::size_t i = 1; i < corners.size(); ++i) {
      path += line("front", {corners[i - 1].first, corners[i - 1].second, corners[i].first,
                             corners[i].second});
    }
    return path;
  }

  /// Cost is in proportion to time, so the two ranges are one slanted line.
  Html mark(const ScatterPoint& point) {
    const double x = x_(point.hours.value);
    const double y = y_(point.cost.value);
    dots_.push_back(box_around(x, y, 2 * kPointRadius, 2 * kPointRadius));
    const Html range = !point.unbeaten ? Html()
                                       : line("", {x_(point.hours.low), y_(point.cost.low),
                                                   x_(point.hours.high), y_(point.cost.high)});
    return Html(
        "<g class='point {}'><title>{}</title>{}<circle cx='{:.1f}' cy='{:.1f}' r='{}'/></g>\n",
        style_of(point), point.tooltip, range, x, y,
        point.unbeaten ? kPointRadius + 1 : kPointRadius - 1);
  }

  Html limits() {
    const std::optional<double> hours = scatter_.deadline_hours;
    const std::optional<double> cost = scatter_.budget;
    const bool has_deadline = hours && x_.shows(*hours);
    const bool has_budget = cost && y_.shows(*cost);
    Html all;
    if (has_deadline) all += line("limit", {x_(*hours), plot_.top, x_(*hours), plot_.bottom});
    if (has_budget) all += line("limit", {plot_.left, y_(*cost), plot_.right, y_(*cost)});
    if (has_deadline) all += place("deadline", "", x_(*hours), plot_.top + kLabelHeight, 2);
    if (has_budget) all += place("budget", "", plot_.right - kLabelHeight, y_(*cost), 2);
    return all;
  }

  Html label(const ScatterPoint& point) {
    if (!point.named) return {};
    return place(shorten(printable(point.label), 32), style_of(point), x_(point.hours.value),
                 y_(point.cost.value), point.unbeaten ? 9 : 3);
  }

  [[nodiscard]] bool is_free(const Box& room, const Segment& leader) const {
    const auto is_covered = [&](const Box& other) { return room.overlaps(other); };
    // A leader through another dot would seem to name that one. It may leave a heap of them.
    const auto is_passed = [&](const Box& dot) {
      return leader.crosses(dot) &&
             !dot.overlaps(box_around(leader.x1, leader.y1, kPointRadius, kPointRadius));
    };
    return std::ranges::none_of(labels_, is_covered) && std::ranges::none_of(dots_, is_covered) &&
           std::ranges::none_of(dots_, is_passed) &&
           std::ranges::none_of(labels_, [&](const Box& other) { return leader.crosses(other); }) &&
           std::ranges::none_of(lines_, [&](const Segment& other) { return other.crosses(room); });
  }

  /// Text at the first free spot around a point, trying `rings` ever wider circles; else nothing.
  Html place(const std::string& text, std::string_view style, double x, double y, int rings) {
    const double width = label_width(text);
    for (int ring = 0; ring < rings; ++ring) {
      const double distance = kPointRadius + 9 + 14 * ring;
      for (const int eighth : {4, 0, 1, 5, 2, 6, 3, 7}) {
        const double dx = std::cos(eighth * std::numbers::pi / 4);
        const double dy = std::sin(eighth * std::numbers::pi / 4);
        const Box box =
            box_around(x + dx * distance + std::round(dx) * width / 2,
                       y + dy * distance + std::round(dy) * kLabelHeight / 2, width, kLabelHeight);
        const Segment leader{x + dx * kPointRadius, y + dy * kPointRadius, x + dx * distance,
                             y + dy * distance};
        const Box room{box.left - 2, box.top - 1, box.right + 2, box.bottom + 1};
        if (!plot_.contains(box) || !is_free(room, leader)) continue;
        labels_.push_back(box);
        // textLength holds any font to the width that was set aside.
        return Html(
            "{}<text class='label {}' x='{:.1f}' y='{:.1f}' textLength='{:.1f}' "
            "lengthAdjust='spacingAndGlyphs'>{}</text>\n",
            line("leader", leader), style, box.left + 2, box.bottom - 3.5, width - 4, text);
      }
    }
    return {};
  }

  const Scatter& scatter_;
  double width_;
  double height_;
  Box plot_;
  LogAxis x_;
  LogAxis y_;
  std::vector<Box> dots_;
  std::vector<Box> labels_;
  std::vector<Segment> lines_;
};

}  // namespace

Html draw(const Scatter& scatter) {
  return Html("{}{}", Drawing(scatter, 900, 460).svg("wide"),
              Drawing(scatter, 350, 380).svg("narrow"));
}

}  // namespace wavecast::report
