#include "store/file_system.h"

#ifdef __linux__
#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>
#else
#include <sys/mount.h>
#include <sys/param.h>
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>

namespace wavecast::store {

#ifdef __linux__

namespace {

constexpr std::uint32_t kZfsMagic = 0x2FC12FC1;  // From OpenZFS, which the kernel's list lacks.

/// Any other file system may be a network's: NFS, Lustre, GPFS, BeeGFS, Ceph, or one under FUSE.
constexpr auto kLocalFileSystems =
    std::to_array<std::uint32_t>({EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC,
                                  F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, kZfsMagic});

/// From nfs(5) and mount.lustre(8).
constexpr std::array kLocalLockOptions{"nolock", "local_lock=all", "local_lock=posix",
                                       "localflock"};

}  // namespace

bool is_on_local_disk(const std::filesystem::path& file) {
  struct statfs status {};
  return statfs(file.c_str(), &status) == 0 &&
         std::ranges::count(kLocalFileSystems, static_cast<std::uint32_t>(status.f_type)) > 0;
}

bool has_only_local_locks(const std::filesystem::path& file, const std::filesystem::path& mounts) {
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent(mounts.c_str(), "r"), endmntent);
  bool only_local = false;
  std::size_t deepest = 0;
  mntent mount{};
  std::array<char, BUFSIZ> line{};
  while (table && getmntent_r(table.get(), &mount, line.data(), line.size()) != nullptr) {
    std::string folder = mount.mnt_dir;
    if (!folder.ends_with('/')) folder += '/';
    if (folder.size() < deepest || !file.native().starts_with(folder)) continue;
    deepest = folder.size();
    only_local = std::ranges::any_of(
        kLocalLockOptions, [&](const char* name) { return hasmntopt(&mount, name) != nullptr; });
  }
  return only_local;
}

#else  // macOS and the BSDs.

bool is_on_local_disk(const std::filesystem::path& file) {
  struct statfs status {};
  return statfs(file.c_str(), &status) == 0 && (status.f_flags & MNT_LOCAL) != 0;
}

// They have no table that tells, so a network's locks are not counted on.
bool has_only_local_locks(const std::filesystem::path& file,
                          const std::filesystem::path& /*mounts*/) {
  return !is_on_local_disk(file);
}

#endif

}  // namespace wavecast::store
