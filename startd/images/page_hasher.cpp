#include "startd/images/page_hasher.h"

#include <utility>

#include "base/digest.h"
#include "startd/images/pages.h"

#if __has_include(<intel-ipsec-mb.h>)
#include <cpuid.h>
#include <dlfcn.h>
#include <intel-ipsec-mb.h>
#endif

namespace gleaner::startd {

#if __has_include(<intel-ipsec-mb.h>)

class PageHasher::Library {
 public:
  static bool is_faster() {
    unsigned unused = 0, features = 0;
    return __get_cpuid_count(7, 0, &unused, &features, &unused, &unused) != 0 && (features & bit_SHA) == 0;
  }

  static std::unique_ptr<Library> load() {
    const std::string name = "libIPSec_MB.so." + std::to_string(IMB_VERSION_NUM >> 16);
    Handle handle(::dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL), ::dlclose);
    if (!handle) return nullptr;
    const auto version = reinterpret_cast<decltype(&imb_get_version)>(::dlsym(handle.get(), "imb_get_version"));
    const auto allocate = reinterpret_cast<decltype(&alloc_mb_mgr)>(::dlsym(handle.get(), "alloc_mb_mgr"));
    const auto prepare = reinterpret_cast<decltype(&init_mb_mgr_auto)>(::dlsym(handle.get(), "init_mb_mgr_auto"));
    const auto release = reinterpret_cast<decltype(&free_mb_mgr)>(::dlsym(handle.get(), "free_mb_mgr"));
    // Its structures change from one minor version to the next.
    if (!version || !allocate || !prepare || !release || version() >> 8 != IMB_VERSION_NUM >> 8) return nullptr;
    Manager manager(allocate(0), release);
    IMB_ARCH chosen = IMB_ARCH_NONE;
    if (manager) prepare(manager.get(), &chosen);
    if (chosen < IMB_ARCH_SSE) return nullptr;
    return std::unique_ptr<Library>(new Library(std::move(handle), std::move(manager)));
  }

  [[nodiscard]] bool hash(std::string_view pages, char* digests) const {
    IMB_MGR* const manager = manager_.get();
    std::size_t hashed = 0;
    for (std::size_t at = 0; at < pages.size(); at += kImagePageBytes, digests += kDigestBytes) {
      IMB_JOB& job = *IMB_GET_NEXT_JOB(manager) = {};
      job.cipher_mode = IMB_CIPHER_NULL;
      job.cipher_direction = IMB_DIR_ENCRYPT;
      job.chain_order = IMB_ORDER_HASH_CIPHER;
      job.hash_alg = IMB_AUTH_SHA_256;
      job.src = reinterpret_cast<const std::uint8_t*>(pages.data() + at);
      job.msg_len_to_hash_in_bytes = kImagePageBytes;
      job.auth_tag_output = reinterpret_cast<std::uint8_t*>(digests);
      job.auth_tag_output_len_in_bytes = kDigestBytes;
      for (const IMB_JOB* done = IMB_SUBMIT_JOB(manager); done != nullptr; done = IMB_GET_COMPLETED_JOB(manager)) {
        hashed += done->status == IMB_STATUS_COMPLETED ? kImagePageBytes : 0;
      }
    }
    while (const IMB_JOB* done = IMB_FLUSH_JOB(manager)) {
      hashed += done->status == IMB_STATUS_COMPLETED ? kImagePageBytes : 0;
    }
    return hashed == pages.size();
  }

 private:
  using Handle = std::unique_ptr<void, int (*)(void*)>;
  using Manager = std::unique_ptr<IMB_MGR, decltype(&free_mb_mgr)>;

  Library(Handle handle, Manager manager) : handle_(std::move(handle)), manager_(std::move(manager)) {}

  Handle handle_;
  Manager manager_;
};

#else

class PageHasher::Library {
 public:
  static bool is_faster() { return false; }
  static std::unique_ptr<Library> load() { return nullptr; }
  [[nodiscard]] bool hash(std::string_view, char*) const { return false; }
};

#endif

PageHasher::PageHasher(Lanes wish) : should_load_(wish == Lanes::if_possible || Library::is_faster()) {}

PageHasher::~PageHasher() = default;

std::string PageHasher::digests(std::string_view pages) {
  // Loading takes about as long as hashing this much.
  if (pages.size() >= kPackBytes && std::exchange(should_load_, false)) library_ = Library::load();
  std::string all(pages.size() / kImagePageBytes * kDigestBytes, '\0');
  if (library_ && library_->hash(pages, all.data())) return all;
  library_.reset();
  all.clear();
  for (std::size_t at = 0; at < pages.size(); at += kImagePageBytes) all += sha256(pages.substr(at, kImagePageBytes));
  return all;
}

}  // namespace gleaner::startd
