/* Loads the GPU modules from the library's own directory. */
#include "runtime.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT(name) #name
#define NAME_OF(macro) TEXT(macro)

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

const backend *load_backend(devbuf_vendor vendor) {
  const char *name = vendor_name(vendor);
  char path[PATH_MAX + 32];
  snprintf(path, sizeof path, "%s/libdevbuf-%s.so", directory, name);
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    set_error("the %s module was not built, or its runtime or driver is missing: %s", name,
              dlerror());
    return NULL;
  }
  module_entry *entry = (module_entry *)dlsym(library, NAME_OF(MODULE_ENTRY));
  const backend *found = entry ? entry(take_error) : NULL;
  if (found && strcmp(found->version, devbuf_version()) == 0) return found;
  set_error("%.256s is of version %.32s, and the library is of version %s", path,
            found ? found->version : "unknown", devbuf_version());
  return NULL;
}
