/* Preloaded, so that disk.py hears of every write and sync, LMDB's included, and can refuse a write. */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* How many of the bytes there is room for. */
long (*simulation_room)(int descriptor, long offset, long count);
/* These bytes are to become durable; with a negative count, the whole file or folder. */
void (*simulation_sync)(int descriptor, long offset, long count);

/* With a negative offset, at the descriptor's position. */
static ssize_t write_parts(int descriptor, const struct iovec *parts, int number, off_t offset) {
  off_t start = !simulation_room || descriptor <= 2 ? -1 : offset < 0 ? lseek(descriptor, 0, SEEK_CUR) : offset;
  if (start < 0) return pwritev2(descriptor, parts, number, offset, 0);

  long count = 0;
  for (int i = 0; i < number; i++) count += parts[i].iov_len;
  long room = simulation_room(descriptor, start, count);
  if (count && !room) {
    errno = ENOSPC;
    return -1;
  }
  struct iovec fitting[number];
  for (int i = 0; i < number; i++) {
    fitting[i] = parts[i];
    if (fitting[i].iov_len > (size_t)room) fitting[i].iov_len = room;
    room -= fitting[i].iov_len;
  }
  ssize_t written = pwritev2(descriptor, fitting, number, offset, 0);
  if (written > 0 && fcntl(descriptor, F_GETFL) & O_DSYNC) simulation_sync(descriptor, start, written);
  return written;
}

ssize_t writev(int descriptor, const struct iovec *parts, int number) {
  return write_parts(descriptor, parts, number, -1);
}

ssize_t write(int descriptor, const void *bytes, size_t count) {
  return write_parts(descriptor, &(struct iovec){(void *)bytes, count}, 1, -1);
}

ssize_t pwrite(int descriptor, const void *bytes, size_t count, off_t offset) {
  return write_parts(descriptor, &(struct iovec){(void *)bytes, count}, 1, offset);
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t count, off64_t offset) {
  return pwrite(descriptor, bytes, count, offset);
}

int fsync(int descriptor) {
  if (!simulation_sync) return syscall(SYS_fsync, descriptor);
  simulation_sync(descriptor, 0, -1);
  return 0;
}

int fdatasync(int descriptor) { return fsync(descriptor); }
