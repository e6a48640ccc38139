// churn SEED [STEPS]: makes seeded changes of every kind to the files in work/, and prints a line for each.
// Without STEPS it goes on, at a gentle pace, until a file named stop exists. What it writes depends on what it has
// read, so a change that is lost or made twice shows in all that follows.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>

namespace {

constexpr std::size_t kLargestFile = 200'000;  // Several of the journal's blocks.

template <class T>
T checked(T result, const char* what) {
  if (result >= 0) return result;
  std::perror(what);
  std::exit(1);
}

class Churn {
 public:
  explicit Churn(unsigned seed) : random_(seed) {
    const int file = checked(::open("mapped", O_RDWR | O_CREAT | O_EXCL, 0644), "mapped");
    checked(::ftruncate(file, kLargestFile), "mapped");
    void* const mapping = ::mmap(nullptr, kLargestFile, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    checked(mapping == MAP_FAILED ? -1 : ::close(file), "mapped");
    mapped_ = static_cast<unsigned char*>(mapping);
  }

  void step(long number) {
    errno = 0;
    const char* const kind = pick(2) == 0 ? change_open_files() : change_by_name();
    const int refusal = errno;
    checked(::dprintf(STDOUT_FILENO, "%ld %s %d %08x\n", number, kind, refusal, sum_), "print");
  }

  void finish() const {
    checked(::msync(mapped_, kLargestFile, MS_SYNC), "mapped");
    for (const int file : {table_, log_, STDOUT_FILENO}) checked(::close(file), "close");
  }

 private:
  std::size_t pick(std::size_t count) { return random_() % count; }

  std::string pick_folder() { return std::array{"p", "q", "p/r", "q/r"}[pick(4)]; }
  std::string pick_file() {
    const std::string folder = pick(2) == 0 ? "." : pick_folder();
    return folder + std::array{"/a", "/b", "/c"}[pick(3)];
  }

  std::string make_data() {
    std::string data(1 + pick(pick(8) == 0 ? 70'000 : 200), '\0');
    for (char& byte : data) byte = static_cast<char>((sum_ = sum_ * 1664525 + 1013904223) >> 24);
    return data;
  }

  void append(int file) {
    const std::string data = make_data();
    checked(::write(file, data.data(), data.size()), "append");
  }

  void overwrite(int file) {
    const auto offset = static_cast<off_t>(pick(kLargestFile));
    std::array<unsigned char, 4096> old{};
    checked(::pread(file, old.data(), old.size(), offset), "read");
    for (const unsigned char byte : old) sum_ = sum_ * 31 + byte;
    const std::string data = make_data();
    checked(::pwrite(file, data.data(), data.size(), offset), "overwrite");
  }

  void resize(int file) { checked(::ftruncate(file, static_cast<off_t>(pick(kLargestFile))), "truncate"); }

  const char* change_open_files() {
    switch (pick(8)) {
      case 0:
        overwrite(table_);
        return "table";
      case 1:
        resize(table_);
        return "resize table";
      case 2:
        overwrite(scratch_);
        return "scratch";
      case 3: {
        const std::string name = "log." + std::to_string(pick(3));
        checked(::rename(log_name_.c_str(), name.c_str()), "rename log");
        log_name_ = name;
        return "rename log";
      }
      case 4:
        checked(::dprintf(log_, "%08x\n", sum_), "log");
        return "log";
      default:
        for (int count = 0; count < 20; ++count) sum_ += mapped_[pick(kLargestFile)] += sum_ | 1;
        if (pick(4) == 0) checked(::msync(mapped_, kLargestFile, MS_SYNC), "mapped");
        return "mapped";
    }
  }

  // These are often refused, as they would be on any disk.
  const char* change_by_name() {
    const std::string file = pick_file(), other_file = pick_file();
    const std::string folder = pick_folder(), other_folder = pick_folder();
    const auto opened = [&](const char* kind, int flags, void (Churn::*change)(int)) {
      if (const int fd = ::open(file.c_str(), flags, 0644); fd >= 0) {
        (this->*change)(fd);
        checked(::close(fd), "close");
      }
      return kind;
    };
    const auto tried = [](const char* kind, int) { return kind; };
    switch (pick(13)) {
      case 0:
      case 1:
        return opened("append", O_WRONLY | O_CREAT | O_APPEND, &Churn::append);
      case 2:
        return opened("overwrite", O_RDWR | O_CREAT, &Churn::overwrite);
      case 3:
        return opened("rewrite", O_WRONLY | O_CREAT | O_TRUNC, &Churn::append);
      case 4:
        return opened("resize", O_WRONLY, &Churn::resize);
      case 5:
      case 6:
        return tried("unlink", ::unlink(file.c_str()));
      case 7:
        return tried("rename", ::rename(file.c_str(), other_file.c_str()));
      case 8:
        return tried("link", ::link(file.c_str(), other_file.c_str()));
      case 9:
        return tried("chmod", ::chmod(file.c_str(), 0600 | pick(0100)));
      case 10:
        return tried("mkdir", ::mkdir(folder.c_str(), 0755));
      case 11:
        return tried("rmdir", ::rmdir(folder.c_str()));
      default:
        return tried("rename folder", ::rename(folder.c_str(), other_folder.c_str()));
    }
  }

  std::mt19937 random_;
  std::uint32_t sum_ = 0;
  std::string log_name_ = "log.0";
  const int log_ = checked(::open(log_name_.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0644), "log");
  const int table_ = checked(::open("table", O_RDWR | O_CREAT | O_EXCL, 0644), "table");
  const int scratch_ = [] {
    std::string name = "/tmp/churn-XXXXXX";
    const int file = checked(::mkstemp(name.data()), "scratch");
    checked(::unlink(name.c_str()), "scratch");
    const std::string filling(2 * kLargestFile, '.');  // So that it needs no more room later.
    checked(::write(file, filling.data(), filling.size()), "scratch");
    return file;
  }();
  unsigned char* mapped_ = nullptr;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  ::umask(022);
  checked(::chdir("work"), "work");
  Churn churn(std::atoi(argv[1]));
  const bool counted = argc > 2;
  for (long step = 0; counted ? step < std::atol(argv[2]) : ::access("../stop", F_OK) != 0; ++step) {
    churn.step(step);
    if (!counted) ::usleep(2000);
  }
  churn.finish();
}
