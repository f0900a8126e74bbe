#include "tarn/base/random.h"

#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "tarn/base/format.h"

namespace tarn {
namespace {

class DeviceRandom final : public Random {
 public:
  uint64_t Next() override {
    uint64_t bits = 0;
    if (getentropy(&bits, sizeof bits) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot get random bytes");
    return bits;
  }
};

}  // namespace

std::string Random::Uuid() {
  const uint64_t high = Next();
  const uint64_t low = Next();
  return Format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xFFFF, high & 0xFFF,
                0x8000 | (low >> 50), low & 0xFFFFFFFFFFFF);
}

Random& SystemRandom() {
  static DeviceRandom random;
  return random;
}

}  // namespace tarn
