/* Loads the GPU modules from the library's own directory. */
#include "cpu/cpu.h"
#include "device.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT(name) #name
#define NAME_OF(macro) TEXT(macro)

typedef struct module {
  bool tried;
  const backend *backend;
  char problem[400];
} module;

static char directory[PATH_MAX];

/* Before the program can change its working directory. */
__attribute__((constructor)) static void find_directory(void) {
  Dl_info self;
  if (dladdr(directory, &self) && realpath(self.dli_fname, directory))
    *strrchr(directory, '/') = 0;
  else
    directory[0] = 0;
}

const char *vendor_name(devbuf_vendor vendor) {
  return vendor == DEVBUF_AMD ? "amd" : vendor == DEVBUF_NVIDIA ? "nvidia" : "cpu";
}

static void take_error(const char *message) {
  set_error("%s", message);
}

static void load(module *m, const char *name) {
  char path[PATH_MAX + 32];
  snprintf(path, sizeof path, "%s/libdevbuf-%s.so", directory, name);
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  module_entry *entry = library ? (module_entry *)dlsym(library, NAME_OF(MODULE_ENTRY)) : NULL;
  const backend *found = entry ? entry(take_error) : NULL;
  if (!library)
    snprintf(m->problem, sizeof m->problem,
             "the %s module was not built, or its runtime or driver is missing: %s", name,
             dlerror());
  else if (!found || strcmp(found->version, devbuf_version()) != 0)
    snprintf(m->problem, sizeof m->problem,
             "%.256s is of version %.32s, and the library is of version %s", path,
             found ? found->version : "unknown", devbuf_version());
  else
    m->backend = found;
}

const backend *find_backend(devbuf_vendor vendor, const char **problem) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static module modules[DEVBUF_NVIDIA + 1] = {[DEVBUF_CPU] = {true, &cpu_backend, ""}};
  module *m = &modules[vendor];
  pthread_mutex_lock(&lock);
  if (!m->tried) load(m, vendor_name(vendor));
  m->tried = true;
  pthread_mutex_unlock(&lock);
  *problem = m->problem;
  return m->backend;
}
