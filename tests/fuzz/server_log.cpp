// Fuzzes the reader of server logs.
#include "grposim/replay/server_log.hpp"

#include <cstdint>

#include "check_recording.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace grposim;
  try {
    const ServerLog log = read_server_log_text({reinterpret_cast<const char*>(data), size}, "log");
    for (const ServerSample& sample : log.samples) {
      for (const double figure : {sample.running, sample.waiting, sample.generated_tokens_per_s,
                                  sample.prefill_tokens_per_s, sample.context_tokens.value_or(0)}) {
        fuzz::require_sane(figure);
      }
    }
  } catch (const InputError& error) {
    fuzz::require_printable(error.what());
  }
  return 0;
}
