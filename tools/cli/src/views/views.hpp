// The ways to show an answer: text, CSV, report and trace.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

#include "answers/answer.hpp"
#include "answers/trace.hpp"

namespace grposim {

struct TextStyle {
  bool colour = false;
};

/// Colour only on a terminal, and not under NO_COLOR.
TextStyle standard_output_style();

std::string render_text(const answers::Answer& answer, const TextStyle& style);
std::string render_csv(const answers::Answer& answer);
/// `command_line` is shown as what made the page.
std::string render_report(const answers::Answer& answer, const std::string& command_line = "");
/// In the Chrome trace format.
std::string render_trace(const answers::Trace& trace);

/// Text from a user's file, made safe for a terminal. Line feeds stay.
std::string printable(std::string_view text);

/// A bar on standard error, where that is a terminal. It erases itself.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  /// For one batch of work after another.
  void show(std::size_t done, std::size_t total);
  void erase();

 private:
  bool on_terminal_;
  bool visible_ = false;
  std::chrono::steady_clock::time_point drawn_at_;
};

}  // namespace grposim
