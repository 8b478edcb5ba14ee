#include "views/views.hpp"

#include <nlohmann/json.hpp>

namespace grposim {

TextStyle standard_output_style() { return {}; }
std::string render_text(const Json& document, const TextStyle& /*style*/) { return document.dump(1); }
std::string render_csv(const Json& document) { return document.dump(1); }
std::string render_report(const Json& document) { return document.dump(1); }
std::string chrome_trace(const Model& /*model*/, std::uint64_t /*seed*/) { return "{}"; }
std::string printable(std::string_view text) { return std::string(text); }
void ProgressBar::show(std::size_t /*done*/, std::size_t /*total*/) {}

}  // namespace grposim
