// Stands in for NVIDIA's management library. The file PATH.cards beside it has a line for each card:
//   UUID MINOR CAPABILITY MEBIBYTES NAME
// A card named "lost" has fallen off the bus. In place of the cards, the file may say "hang", "crash" or "unloaded".
#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <string>

namespace {

enum Return { success = 0, uninitialised = 1, invalid = 2, unsupported = 3, too_small = 7, no_driver = 9, lost = 15 };

struct Card {
  char uuid[64], name[64];
  unsigned minor;
  int capability[2];
  unsigned long long mebibytes;
};

struct MemoryFigures {
  unsigned long long total, free, used;
};

Card cards[8];
unsigned card_count = 0;
bool ready = false;

Return copy_text(const char* text, char* buffer, unsigned room) {
  if (std::strlen(text) >= room) return too_small;
  std::strcpy(buffer, text);
  return success;
}

}  // namespace

extern "C" {

Return nvmlInit_v2() {
  Dl_info self{};
  ::dladdr(&ready, &self);
  FILE* file = std::fopen((std::string(self.dli_fname) + ".cards").c_str(), "r");
  if (file == nullptr) return no_driver;
  for (char line[256]; card_count < 8 && std::fgets(line, sizeof line, file) != nullptr;) {
    while (std::strcmp(line, "hang") == 0) ::pause();
    if (std::strcmp(line, "crash") == 0) ::raise(SIGKILL);
    Card& card = cards[card_count];
    card_count += std::sscanf(line, "%63s %u %d.%d %llu %63[^\n]", card.uuid, &card.minor, &card.capability[0],
                              &card.capability[1], &card.mebibytes, card.name) == 6;
  }
  std::fclose(file);
  ready = card_count > 0;
  return ready ? success : no_driver;
}

Return nvmlShutdown() { return ready ? success : uninitialised; }

const char* nvmlErrorString(Return code) { return code == lost ? "card is lost" : "no driver"; }

Return nvmlSystemGetCudaDriverVersion(int* version) {
  *version = 12040;
  return success;
}

Return nvmlDeviceGetCount_v2(unsigned* count) {
  *count = card_count;
  return ready ? success : uninitialised;
}

Return nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) {
  if (index >= card_count) return invalid;
  *device = &cards[index];
  return std::strcmp(cards[index].name, "lost") == 0 ? lost : success;
}

Return nvmlDeviceGetUUID(void* device, char* uuid, unsigned room) {
  return copy_text(static_cast<Card*>(device)->uuid, uuid, room);
}

Return nvmlDeviceGetName(void* device, char* name, unsigned room) {
  return copy_text(static_cast<Card*>(device)->name, name, room);
}

Return nvmlDeviceGetMemoryInfo(void* device, MemoryFigures* memory) {
  const unsigned long long total = static_cast<Card*>(device)->mebibytes << 20;
  *memory = {total, total - (300 << 20), 300 << 20};
  return success;
}

Return nvmlDeviceGetCudaComputeCapability(void* device, int* major, int* minor) {
  *major = static_cast<Card*>(device)->capability[0];
  *minor = static_cast<Card*>(device)->capability[1];
  return success;
}

Return nvmlDeviceGetMinorNumber(void* device, unsigned* minor) {
  *minor = static_cast<Card*>(device)->minor;
  return success;
}

Return nvmlDeviceGetEccMode(void*, int*, int*) { return unsupported; }  // As on a desktop's card.
}
