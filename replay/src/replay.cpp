#include "grposim/replay/replay.hpp"

#include "grposim/engine/errors.hpp"

namespace grposim {

Calibration calibrate(std::span<const Recording>, const CalibrationRequest&, const Effort&) {
  throw InputError("not yet");
}
Replay replay(const Recording&, const CalibrationRequest&, const Effort&) { throw InputError("not yet"); }
std::vector<HeldOut> validate(std::span<const Recording>, const CalibrationRequest&, const Effort&) {
  throw InputError("not yet");
}

}  // namespace grposim
