// TensorBoard and W&B files. Mutation would break their checksums and never reach the records, so they are put right.

#include <boost/crc.hpp>
#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <span>

#include "check_recording.hpp"

namespace {

using Bytes = std::span<unsigned char>;

/// Writes the masked CRC-32C of the first `size` bytes after them.
void seal_event_part(Bytes bytes, std::size_t size) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), size);
  const std::uint32_t sum = crc.checksum();
  boost::endian::store_little_u32(bytes.data() + size, ((sum >> 15U) | (sum << 17U)) + 0xA282EAD8U);
}

void seal_events(Bytes bytes) {
  while (bytes.size() >= 16) {
    seal_event_part(bytes, 8);
    const std::uint64_t length = boost::endian::load_little_u64(bytes.data());
    if (length > bytes.size() - 16) return;
    seal_event_part(bytes.subspan(12), length);
    bytes = bytes.subspan(length + 16);
  }
}

void seal_wandb_fragments(Bytes bytes) {
  while (bytes.size() >= 7) {
    const std::size_t length = boost::endian::load_little_u16(bytes.data() + 4);
    if (length > bytes.size() - 7) return;
    boost::crc_32_type crc;
    crc.process_bytes(bytes.data() + 6, length + 1);
    boost::endian::store_little_u32(bytes.data(), crc.checksum());
    bytes = bytes.subspan(length + 7);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string file(reinterpret_cast<const char*>(data), size);
  const Bytes bytes(reinterpret_cast<unsigned char*>(file.data()), size);
  if (file.starts_with(":W&B") && size >= 7) {
    seal_wandb_fragments(bytes.subspan(7));
  } else {
    seal_events(bytes);
  }
  grposim::fuzz::check_recording(file);
  return 0;
}
