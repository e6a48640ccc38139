// The work that bench/standard times, in a job and outside one. It uses nothing of Gleaner's.
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

namespace {

constexpr const char* kUsage = R"(Usage: workload COMMAND. All but `hold` print the seconds that they took.
  spin MILLIONS                              computes
  read FILE, write FILE MIB                  a file, from start to end
  tls-read FILE, tls-write FILE MIB          the same, through TLS to a second process on loopback
  tls-copy FROM TO                           both
  hold MIB                                   keeps random memory; the files `change` and `finish` tell it what to do
)";
constexpr std::size_t kBlockBytes = std::size_t{1} << 20;

// Takes or gives some bytes, and returns how many. 0 is the end.
using Channel = std::function<ssize_t(char*, std::size_t)>;

void require(bool held, const char* what) {
  if (held) return;
  std::perror(what);
  std::exit(1);
}

std::uint64_t next_random(std::uint64_t& state) {
  state = state * 6364136223846793005 + 1442695040888963407;
  return (state ^ state >> 29) * 0xbf58476d1ce4e5b9;
}

std::vector<std::uint64_t> random_words(std::size_t bytes) {
  std::vector<std::uint64_t> words(bytes / sizeof(std::uint64_t));
  std::uint64_t state = 1;
  for (std::uint64_t& word : words) word = next_random(state);
  return words;
}

void spin(std::uint64_t millions) {
  std::vector<std::uint64_t> table = random_words(16 << 10);
  std::uint64_t state = 2;
  for (std::uint64_t i = 0; i < millions * 1'000'000; ++i) state += table[next_random(state) >> 53]++;
  require(state != 0, "spin");
}

void pump(const Channel& from, const Channel& to) {
  std::vector<std::uint64_t> block = random_words(kBlockBytes);
  char* const bytes = reinterpret_cast<char*>(block.data());
  for (ssize_t count = 1; count > 0;) {
    ssize_t filled = 0;
    while (filled < ssize_t{kBlockBytes} && (count = from(bytes + filled, kBlockBytes - filled)) > 0) filled += count;
    require(count >= 0 && (filled == 0 || to(bytes, filled) == filled), "copy");
  }
}

ssize_t discard(char*, std::size_t size) { return static_cast<ssize_t>(size); }

void read_file(const char* path, const Channel& to) {
  const int file = ::open(path, O_RDONLY);
  require(file >= 0, path);
  pump([file](char* bytes, std::size_t size) { return ::read(file, bytes, size); }, to);
}

void write_file(const Channel& from, const char* path) {
  const int file = ::open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
  require(file >= 0, path);
  pump(from, [file](char* bytes, std::size_t size) { return ::write(file, bytes, size); });
  require(::close(file) == 0, path);
}

Channel blocks(std::uint64_t count) {
  return [count](char*, std::size_t size) mutable { return count == 0 ? 0 : (--count, static_cast<ssize_t>(size)); };
}

void await_child() {
  int status = 0;
  require(::wait(&status) > 0 && status == 0, "a child failed");
}

// With the cipher and the options that Gleaner uses, and a key that both sides know.
SSL* secure(int socket, int (*shake_hands)(SSL*)) {
  SSL_CTX* const context = SSL_CTX_new(TLS_method());
  SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256");
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_read_ahead(context, 1);
  SSL_CTX_set_psk_client_callback(context, [](SSL*, const char*, char* name, unsigned, unsigned char* key, unsigned) {
    std::memcpy(name, "a", 2);
    std::memset(key, 1, 32);
    return 32U;
  });
  SSL_CTX_set_psk_server_callback(context, [](SSL*, const char*, unsigned char* key, unsigned) {
    std::memset(key, 1, 32);
    return 32U;
  });
  SSL* const tls = SSL_new(context);
  require(SSL_set_fd(tls, socket) == 1 && shake_hands(tls) == 1, "TLS");
  return tls;
}

void through_tls(const std::function<void(Channel)>& send, const std::function<void(Channel)>& receive) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  const int listener = ::socket(AF_INET, SOCK_STREAM, 0);
  require(::bind(listener, generic, length) == 0 && ::listen(listener, 1) == 0 &&
              ::getsockname(listener, generic, &length) == 0,
          "listen");
  if (::fork() == 0) {
    const int socket = ::socket(AF_INET, SOCK_STREAM, 0);
    require(::connect(socket, generic, length) == 0, "connect");
    SSL* const tls = secure(socket, SSL_connect);
    const int on = 1;
    ::setsockopt(socket, IPPROTO_TCP, TCP_CORK, &on, sizeof on);
    send([tls](char* bytes, std::size_t size) { return SSL_write(tls, bytes, static_cast<int>(size)); });
    SSL_shutdown(tls);
    ::_exit(0);
  }
  SSL* const tls = secure(::accept(listener, nullptr, nullptr), SSL_accept);
  receive([tls](char* bytes, std::size_t size) { return SSL_read(tls, bytes, static_cast<int>(size)); });
  await_child();
}

void say(const char* text) { require(std::puts(text) >= 0 && std::fflush(stdout) == 0, "print"); }

void hold(std::uint64_t mebibytes) {
  constexpr std::size_t kWordsInPage = 4096 / sizeof(std::uint64_t);
  std::vector<std::uint64_t> memory = random_words(mebibytes << 20);
  std::uint64_t sum = std::accumulate(memory.begin(), memory.end(), std::uint64_t{0});
  say("ready");
  for (bool changed = false; ::access("finish", F_OK) != 0; ::usleep(50'000)) {
    if (changed || ::access("change", F_OK) != 0) continue;
    for (std::size_t word = 0; word < memory.size(); word += 100 * kWordsInPage, ++sum) ++memory[word];
    changed = true;
    say("changed");
  }
  say(sum == std::accumulate(memory.begin(), memory.end(), std::uint64_t{0}) ? "intact" : "damaged");
}

bool carry_out(const std::string& command, int count, char** words) {
  const auto number = [words](int index) { return std::strtoull(words[index], nullptr, 10); };
  if (command == "spin" && count == 1) {
    spin(number(0));
  } else if (command == "read" && count == 1) {
    read_file(words[0], discard);
  } else if (command == "write" && count == 2) {
    write_file(blocks(number(1)), words[0]);
  } else if (command == "tls-read" && count == 1) {
    through_tls([&](const Channel& to) { read_file(words[0], to); }, [](const Channel& from) { pump(from, discard); });
  } else if (command == "tls-write" && count == 2) {
    through_tls([&](const Channel& to) { pump(blocks(number(1)), to); },
                [&](const Channel& from) { write_file(from, words[0]); });
  } else if (command == "tls-copy" && count == 2) {
    through_tls([&](const Channel& to) { read_file(words[0], to); },
                [&](const Channel& from) { write_file(from, words[1]); });
  } else if (command == "hold" && count == 1) {
    hold(number(0));
    std::exit(0);
  } else {
    return false;
  }
  return true;
}

}  // namespace

int main(int count, char** words) {
  const auto began = std::chrono::steady_clock::now();
  if (count < 2 || !carry_out(words[1], count - 2, words + 2)) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  std::printf("%.6f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
}
