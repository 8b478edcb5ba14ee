// Every text format and every dialect.

#include <cstdint>

#include "check_recording.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  grposim::fuzz::check_recording({reinterpret_cast<const char*>(data), size});
  return 0;
}
