// A recorded run's configuration.
#pragma once

#include <filesystem>

#include "dialects/dialect.hpp"

namespace grposim::reading {

/// Fills `recording.config`, `gpu` and `model`. The file that the user `named` outranks the options in the log, which
/// outrank the files beside `recording.source`.
void gather_config(RawLog& log, const Dialect& dialect, const std::filesystem::path& named, Recording& recording);

}  // namespace grposim::reading
