#include "profiler/nvrtc.h"

#include <dlfcn.h>

#include <filesystem>
#include <string>

namespace wavecast {

void load_nvrtc() {
  namespace fs = std::filesystem;
  Dl_info runtime{};
  const void* function = dlsym(RTLD_DEFAULT, "cudaRuntimeGetVersion");
  if (function == nullptr || dladdr(function, &runtime) == 0) return;

  // CUDA 13's wheels share a folder, and CUDA 12's have one each.
  const fs::path beside = fs::path(runtime.dli_fname).parent_path();
  for (const fs::path& folder : {beside, beside / "../../cuda_nvrtc/lib"}) {
    std::error_code missing;
    for (const fs::path& file : fs::directory_iterator(folder, missing)) {
      const std::string name = file.filename();
      if (name.starts_with("libnvrtc.so.") || name.starts_with("libnvrtc-builtins.so.")) {
        dlopen(file.c_str(), RTLD_LAZY);
      }
    }
  }
}

}  // namespace wavecast
