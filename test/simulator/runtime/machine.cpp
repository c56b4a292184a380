// The machine that SIM_GPUS and SIM_DRIVER describe, as the runtime and the file system show it.
#include "runtime.hpp"

#include <cerrno>
#include <cstring>
#include <dlfcn.h>
#include <fnmatch.h>
#include <glob.h>
#include <sstream>
#include <unistd.h>

namespace sim {
namespace {

constexpr char KFD[] = "/sys/class/kfd/";

struct Node {
  std::string chip; // empty for the CPU
  bool readable;
};

std::vector<std::string> split(const std::string &text, char separator) {
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word; getline(stream, word, separator);) words.push_back(word);
  return words;
}

std::string driver() {
  return setting("SIM_DRIVER", "kfd");
}

bool has_kfd() {
  return driver() == "kfd" || driver() == "forbidden";
}

std::vector<Node> nodes() {
  std::vector<Node> all = {{"", true}};
  for (const std::string &word : split(setting("SIM_GPUS"), ' '))
    if (!word.empty()) all.push_back({word.substr(word[0] == '!'), word[0] != '!'});
  return all;
}

std::string properties_path(size_t node) {
  return KFD + ("kfd/topology/nodes/" + std::to_string(node)) + "/properties";
}

// gfx90a is version 9.0.10, which the kernel writes as 90010.
std::string properties(const std::string &chip) {
  if (chip.empty()) return "cpu_cores_count 8\nsimd_count 0\ngfx_target_version 0\n";
  const size_t minor = chip.size() - 2;
  const int low = std::stoi(chip.substr(minor), nullptr, 16);
  const int version = std::stoi(chip.substr(3, minor - 3)) * 10000 + low / 16 * 100 + low % 16;
  return "cpu_cores_count 0\nsimd_count 16\ngfx_target_version " + std::to_string(version) + "\n";
}

// A list of indices ends at the first that names no GPU.
std::vector<std::string> chosen(const std::vector<std::string> &chips, const char *variable) {
  const char *indices = getenv(variable);
  if (!indices) return chips;
  std::vector<std::string> kept;
  for (const std::string &index : split(indices, ',')) {
    char *end;
    const size_t i = strtoul(index.c_str(), &end, 10);
    if (*end || i >= chips.size()) break;
    kept.push_back(chips[i]);
  }
  return kept;
}

std::string as_overridden(const std::string &chip) {
  const std::vector<std::string> version = split(setting("HSA_OVERRIDE_GFX_VERSION"), '.');
  if (version.size() != 3) return chip;
  std::ostringstream name;
  name << "gfx" << version[0] << std::hex << std::stoi(version[1]) << std::stoi(version[2]);
  return name.str();
}

std::vector<std::string> find_chips() {
  std::vector<std::string> chips;
  if (driver() != "kfd" && driver() != "dxg") return chips;
  for (const Node &node : nodes())
    if (node.readable && !node.chip.empty()) chips.push_back(as_overridden(node.chip));
  return chosen(chosen(chips, "ROCR_VISIBLE_DEVICES"), "HIP_VISIBLE_DEVICES");
}

bool is_in_kfd(const char *path) {
  return strncmp(path, KFD, strlen(KFD)) == 0;
}

template <class Result> Result failing(int error, Result result) {
  errno = error;
  return result;
}

} // namespace

const std::vector<std::string> &visible_chips() {
  static const std::vector<std::string> &chips = *new std::vector(find_chips());
  return chips;
}

} // namespace sim

using namespace sim;

#define IN_LIBC(function) ((decltype(&(function)))dlsym(RTLD_NEXT, #function))

int access(const char *path, int mode) noexcept {
  if (strcmp(path, "/dev/dxg") == 0) return driver() == "dxg" ? 0 : failing(ENOENT, -1);
  if (strcmp(path, "/dev/kfd") != 0) return IN_LIBC(access)(path, mode);
  if (!has_kfd()) return failing(ENOENT, -1);
  return driver() == "forbidden" && mode != F_OK ? failing(EACCES, -1) : 0;
}

int glob(const char *pattern, int flags, int (*on_error)(const char *, int),
         glob_t *found) noexcept {
  if (!is_in_kfd(pattern)) return IN_LIBC(glob)(pattern, flags, on_error, found);
  if (!(flags & GLOB_APPEND)) *found = {};
  int status = GLOB_NOMATCH;
  for (size_t node = 0; has_kfd() && node < nodes().size(); node++) {
    const std::string path = properties_path(node);
    if (fnmatch(pattern, path.c_str(), FNM_PATHNAME) == 0)
      status = IN_LIBC(glob)(path.c_str(), GLOB_NOCHECK | GLOB_APPEND, nullptr, found);
  }
  return status;
}

// A node that the process may not use opens, and then cannot be read.
FILE *fopen(const char *path, const char *mode) {
  if (!is_in_kfd(path)) return IN_LIBC(fopen)(path, mode);
  const std::vector<Node> all = nodes();
  for (size_t node = 0; has_kfd() && node < all.size(); node++) {
    if (path != properties_path(node)) continue;
    const auto refuse = [](void *, char *, size_t) { return failing(EPERM, ssize_t{-1}); };
    if (!all[node].readable) return fopencookie(nullptr, "r", {refuse});
    FILE *file = fmemopen(nullptr, PAGE_BYTES, "w+");
    fputs(properties(all[node].chip).c_str(), file);
    fseek(file, 0, SEEK_SET);
    return file;
  }
  return failing<FILE *>(ENOENT, nullptr);
}
