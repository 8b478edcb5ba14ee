// Short ways to write a row of an option table.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "grposim/scenarios/option.hpp"

namespace grposim::define {

inline constexpr std::monostate kNull;

Option integer(const char* key, Value fallback, double min, const char* unit, const char* help);
Option number(const char* key, Value fallback, const char* unit, const char* help, double max = 1e9);
Option distribution(const char* key, Value fallback, const char* unit, const char* help);
Option flag(const char* key, Value fallback, const char* help);
Option text(const char* key, Value fallback, const char* help);
Option list(const char* key, const char* unit, const char* help);
/// The first choice is the default.
Option choice(const char* key, std::initializer_list<const char*> choices, const char* help);

/// The option with its role and, for a switch, a value that turns it on.
Option as(Role role, Option option, Value on = {});

inline constexpr const char* kNotSimulated = "Not simulated; it widens the intervals";

/// An option that is accepted and warned of, unless it has its default or one of these values.
Option unmodelled(Option option, std::vector<std::string> harmless = {});
Option or_null(Option option);

std::vector<Option> joined(std::vector<Option> first, const std::vector<Option>& second);

}  // namespace grposim::define
