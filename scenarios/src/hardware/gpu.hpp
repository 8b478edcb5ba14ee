// A GPU's data sheet.
#pragma once

#include <string>

namespace grposim::hw {

constexpr double kGib = 1024.0 * 1024 * 1024;

/// A data sheet. Arithmetic rates are dense; zero where the GPU has no such format.
struct Gpu {
  std::string name;
  std::string architecture;
  double memory_bytes = 0;
  double bytes_per_s = 0;
  double bf16_flops = 0;
  double fp8_flops = 0;
  double fp4_flops = 0;
  double link_bytes_per_s = 0;  ///< To another GPU of the node, one way.
};

/// By a name as people type it, or by the path of a YAML file.
Gpu find_gpu(const std::string& name);

}  // namespace grposim::hw
